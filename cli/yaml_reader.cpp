#include "cli/yaml_reader.hpp"

#include "parser/text.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <yaml-cpp/eventhandler.h>

namespace kgenc {
namespace {

constexpr int deepest_nesting = 16;
/// Aliases let a short file stand for a huge one.
constexpr size_t most_nodes = 1'000'000;

/// Notes where a document starts, or its first value if it has one.
struct DocumentStart : YAML::EventHandler {
    using Mark = YAML::Mark;
    using Text = const std::string&;
    using Style = YAML::EmitterStyle::value;

    void OnDocumentStart(const Mark& at) override { start = at; }
    void OnScalar(const Mark& at, Text, YAML::anchor_t, Text) override { note(at); }
    void OnSequenceStart(const Mark& at, Text, YAML::anchor_t, Style) override { note(at); }
    void OnMapStart(const Mark& at, Text, YAML::anchor_t, Style) override { note(at); }
    void OnDocumentEnd() override {}
    void OnNull(const Mark&, YAML::anchor_t) override {}
    void OnAlias(const Mark&, YAML::anchor_t) override {}
    void OnSequenceEnd() override {}
    void OnMapEnd() override {}
    void note(const Mark& at) { first_value = first_value.value_or(at); }

    Mark start;
    std::optional<Mark> first_value;
};

/// Where text goes on after the first document and a closing `---`. YAML::LoadAll would say, but at a stray comma it
/// makes empty documents until memory runs out.
std::optional<YAML::Mark> text_after_document(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    DocumentStart first, second, third;
    if (!parser.HandleNextDocument(first) || !parser.HandleNextDocument(second)) return std::nullopt;
    return second.first_value || !parser.HandleNextDocument(third) ? second.first_value : third.start;
}

/// The parser's own words never name a cause that cannot be seen.
std::string_view invisible_cause(std::string_view text, int line) {
    const auto lines = split_lines(text);
    if (line < 0 || line >= std::ssize(lines)) return "";
    const std::string_view written = lines[line];
    if (written.substr(0, written.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
        return "; indent with spaces, not tabs";
    return text.find("\u00a0") != std::string_view::npos ? "; the file has a no-break space (U+00A0)" : "";
}

} // namespace

YamlReader::YamlReader(const SourceFile& file, DiagnosticKind kind, std::string_view what)
    : file(file), kind(kind), file_kind(what) {
    try {
        if (const std::optional<YAML::Mark> rest = text_after_document(file.text))
            throw Diagnostic{kind, location_of(*rest, 1),
                             fmt::format("{} is one YAML document, and this is outside it", what)};
        root = YAML::Load(file.text);
        size_t nodes = 0;
        check_size(root, 0, nodes);
    } catch (const YAML::Exception& error) {
        throw Diagnostic{kind, location_of(error.mark, 1),
                         fmt::format("this is not YAML: {}{}", error.msg, invisible_cause(file.text, error.mark.line))};
    }
}

void YamlReader::check_size(const YAML::Node& node, int depth, size_t& nodes) const {
    if (depth > deepest_nesting || ++nodes > most_nodes)
        fail(node, fmt::format("{} may nest {} deep and hold {} values", file_kind, deepest_nesting, most_nodes));
    for (const auto& item : node) check_size(node.IsMap() ? item.second : YAML::Node(item), depth + 1, nodes);
}

YamlReader::Entries YamlReader::top_entries() const {
    Entries entries = entries_of(root, file_kind);
    if (const Entry* version = find_entry(entries, "version"); version != nullptr && text_of(*version) != "1")
        fail(version->value, fmt::format("this kgenc reads {} of version 1, not {}", file_kind, text_of(*version)));
    return entries;
}

YamlReader::Entries YamlReader::entries_of(const YAML::Node& map, std::string_view what) const {
    if (!map.IsMap()) fail(map, fmt::format("{} must be written as 'key: value' pairs", what));
    Entries entries;
    std::map<std::string, Location> seen;
    std::vector<YAML::Node> merged;
    for (const auto& item : map) {
        const std::string& key = item.first.Scalar();
        if (const auto [first, is_new] = seen.emplace(key, location_of(item.first)); !is_new)
            fail(item.first, fmt::format("'{}' is given twice", key), {{first->second, "first here"}});
        if (key == "<<")
            merged = items_of(item.second);
        else
            entries.push_back({item.first, item.second});
    }
    for (const YAML::Node& base : merged)
        for (const Entry& entry : entries_of(base, "what '<<' merges"))
            if (seen.emplace(entry.key.Scalar(), Location()).second) entries.push_back(entry);
    return entries;
}

const YamlReader::Entry* YamlReader::find_entry(const Entries& entries, std::string_view key) {
    const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return entry.key.Scalar() == key; });
    return found == entries.end() ? nullptr : &*found;
}

std::vector<YAML::Node> YamlReader::items_of(const YAML::Node& node) {
    if (node.IsNull()) return {};
    if (!node.IsSequence()) return {node};
    return {node.begin(), node.end()};
}

std::string YamlReader::text_of(const Entry& entry) const {
    if (!entry.value.IsScalar()) fail(entry.key, fmt::format("'{}' needs a single value", entry.key.Scalar()));
    return entry.value.Scalar();
}

int64_t YamlReader::integer_of(const Entry& entry) const {
    int64_t number = 0;
    if (!YAML::convert<int64_t>::decode(entry.value, number))
        fail(entry.key, fmt::format("'{}' must be a whole number", entry.key.Scalar()));
    return number;
}

Location YamlReader::location_of(const YAML::Mark& mark, size_t length) const {
    const auto within = [&](size_t at) { return static_cast<uint32_t>(std::min(at, file.text.size())); };
    const size_t begin = std::max(mark.pos, 0);
    return {&file, within(begin), within(begin + std::max<size_t>(length, 1))};
}

Location YamlReader::location_of(const YAML::Node& node) const {
    return location_of(node.Mark(), node.Scalar().size());
}

void YamlReader::fail(const YAML::Node& node, std::string message, std::vector<Note> notes) const {
    throw Diagnostic{kind, location_of(node), std::move(message), std::move(notes)};
}

void YamlReader::refuse_key(const Entry& entry, const std::vector<std::string>& keys) const {
    const std::string& key = entry.key.Scalar();
    const std::string hint = did_you_mean(key, keys);
    fail(entry.key, fmt::format("unknown key '{}'{}", key, hint.empty() ? "; the keys here are " + join(keys) : hint));
}

} // namespace kgenc
