#include "backends/c/pieces.hpp"

#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace kgenc::c {
namespace {

/// Removes and gives what comes before the separator, or everything.
std::string_view take_until(std::string_view& text, std::string_view separator) {
    const size_t end = std::min(text.find(separator), text.size());
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(std::min(end + separator.size(), text.size()));
    return taken;
}

/// Of the first name in a list. None starts with `_`.
unsigned char mark_of(std::string_view name) { return name[std::min(name.find('_'), name.size()) - 1]; }

bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');
}

/// Gives the next identifier that has a `_` after one of `marks`, outside comments and strings, and moves `at` past it.
/// Empty at the end.
std::string_view take_name(const std::string& text, size_t& at, const std::bitset<256>& marks) {
    const auto skip_to = [&](const char* signs) { return text[at += std::strcspn(&text[at], signs)]; };
    for (char sign = 0; (sign = skip_to("_\"/")) != '\0'; at++) {
        if (sign == '"') {
            for (at++; skip_to("\"\\") == '\\';) at += 2;
        } else if (sign == '/') {
            if (text[at + 1] == '*') at = text.find("*/", at) + 1;
        } else if (at > 0 && marks[static_cast<unsigned char>(text[at - 1])]) {
            size_t begin = at;
            while (begin > 0 && is_word_character(text[begin - 1])) begin--;
            while (is_word_character(text[at])) at++;
            return std::string_view(text).substr(begin, at - begin);
        }
    }
    return {};
}

/// What stands between commas and bars, less the `//` of a heading that goes on in another line.
std::vector<std::string_view> words_in(std::string_view text) {
    std::vector<std::string_view> words;
    while (!text.empty()) {
        const auto begin = std::ranges::find_if(text, [](char c) { return c != ' ' && c != '\n' && c != '/'; });
        const auto end = std::find_if(begin, text.end(), [](char c) { return c == ',' || c == '|'; });
        words.emplace_back(begin, end);
        text = {end + (end != text.end() ? 1 : 0), text.end()};
    }
    return words;
}

/// The branches that test one of the macros come first in their `#if`, and hold no other.
std::string without_branches(std::string_view text, std::span<const std::string_view> macros) {
    std::string kept;
    bool skips = false, is_bare = false;
    while (!text.empty()) {
        const std::string_view line = take_until(text, "\n");
        const bool tests = line.starts_with("#if") || line.starts_with("#elif");
        if (tests && std::ranges::any_of(macros, [&](auto macro) { return line.find(macro) != line.npos; })) {
            skips = is_bare = true;
        } else if (is_bare && line.starts_with("#elif")) {
            kept.append("#").append(line.substr(3)) += '\n';
            skips = is_bare = false;
        } else if (is_bare && (line == "#else" || line == "#endif")) {
            skips = false;
            is_bare = line == "#else";
        } else if (!skips) {
            kept.append(line) += '\n';
        }
    }
    return kept;
}

} // namespace

size_t Pieces::Family::members() const {
    size_t count = 1;
    for (const Choice& choice : choices) count *= choice.values.size() / choice.keys.size();
    return count;
}

std::string Pieces::Family::with_words(std::string text, size_t member) const {
    size_t later = members();
    for (const auto& [keys, values] : choices) {
        const size_t alternatives = values.size() / keys.size();
        later /= alternatives;
        const size_t first = member / later % alternatives * keys.size();
        for (size_t k = 0; k < keys.size(); k++) replace_in(text, keys[k], values[first + k]);
    }
    return text;
}

std::vector<std::string> Pieces::Family::with_all_words(std::string_view text) const {
    std::vector<std::string> all{std::string(text)};
    for (const auto& [keys, values] : choices) {
        const std::vector<std::string> so_far = std::exchange(all, {});
        all.reserve(so_far.size() * values.size() / keys.size());
        for (const std::string& each : so_far)
            for (size_t first = 0; first < values.size(); first += keys.size()) {
                std::string& own = all.emplace_back(each);
                for (size_t k = 0; k < keys.size(); k++) replace_in(own, keys[k], values[first + k]);
            }
    }
    return all;
}

Pieces::Choice Pieces::parse_choice(std::string_view text) {
    const std::string_view keys = take_until(text, "=");
    return {words_in(keys), words_in(text)};
}

Pieces::Pieces(std::span<const std::string_view> support_files, std::vector<std::string_view> false_macros,
               std::string module)
    : false_macros(std::move(false_macros)), module(std::move(module)) {
    std::map<std::string_view, Choice> named_choices;
    std::vector<std::string_view> names;
    size_t count = 0;
    for (const std::string_view file : support_files) {
        std::string_view rest = embedded_text(file);
        for (take_until(rest, "//: "); !rest.empty();) {
            // A long heading goes on in further comment lines.
            size_t length = rest.find('\n');
            while (rest.substr(length).starts_with("\n// ")) length = rest.find('\n', length + 1);
            std::string_view heading = rest.substr(0, length);
            rest.remove_prefix(length + 1);
            const std::string_view pattern = take_until(rest, "//: ");
            if (heading.find(':') != std::string_view::npos) {
                const std::string_view name = take_until(heading, ":");
                named_choices[name] = parse_choice(heading);
                continue;
            }
            names.push_back(take_until(heading, ";"));
            Family& family = families.emplace_back(Family{pattern.substr(0, pattern.find_last_not_of('\n') + 2)});
            while (!heading.empty()) {
                const std::string_view choice = take_until(heading, ";");
                const bool is_named = choice.find('=') == std::string_view::npos;
                family.choices.push_back(is_named ? named_choices.at(words_in(choice)[0]) : parse_choice(choice));
            }
            count += family.members();
        }
    }
    // With as much room again for the module's own.
    entries.reserve(2 * count);
    by_name.reserve(2 * count);
    for (size_t family = 0; family < families.size(); family++) add_support(names[family], family);
}

void Pieces::add_support(std::string_view names, size_t family) {
    size_t member = 0;
    for (std::string& all : families[family].with_all_words(names)) {
        for (std::string_view rest = all; !rest.empty();) {
            marks.set(mark_of(rest));
            by_name[std::string(take_until(rest, " "))] = entries.size();
        }
        all.resize(std::min(all.find(' '), all.size()));
        entries.push_back({{.name = std::move(all), .is_support = true}, family, member++});
    }
}

std::string Pieces::add(const std::string& wanted, std::string text) {
    marks.set(mark_of(wanted));
    const size_t at = text.find_first_of("@\"");
    const bool has_name = at != std::string::npos && text[at] == '@';
    std::string name = "@";
    for (int number = 1;; number++) {
        const size_t last_length = name.size();
        name = number == 1 ? wanted : fmt::format("{}_{}", wanted, number);
        if (has_name) text.replace(at, last_length, name);
        const auto [entry, is_new] = by_name.try_emplace(name, entries.size());
        if (is_new) entries.push_back({.piece = {name, std::exchange(text, {})}});
        if (is_new || entries[entry->second].piece.text == text) return name;
    }
}

std::string Pieces::add_data(const std::string& wanted, std::string text) {
    std::string name = add(wanted, std::move(text));
    entries[by_name.at(name)].mentions.emplace();
    return name;
}

std::function<bool(std::string_view)> Pieces::routines() const {
    return [this](std::string_view name) {
        const auto found = by_name.find(concatenate({"kg_", name}));
        return found != by_name.end() && entries[found->second].piece.is_support;
    };
}

std::vector<size_t> Pieces::mentioned_by(const std::string& text) const {
    std::vector<size_t> numbers;
    size_t at = 0;
    for (std::string_view name; !(name = take_name(text, at, marks)).empty();) {
        const auto named = by_name.find(name);
        if (named != by_name.end()) numbers.push_back(named->second);
    }
    return numbers;
}

void Pieces::collect(const std::vector<size_t>& wanted, std::vector<bool>& seen, std::vector<const Piece*>& found) {
    for (const size_t number : wanted) {
        if (seen[number]) continue;
        seen[number] = true;
        Entry& entry = entries[number];
        if (entry.piece.is_support && entry.piece.text.empty()) {
            const Family& family = families[entry.family];
            entry.piece.text = replace_all(
                family.with_words(without_branches(family.pattern, false_macros), entry.member), "MODULE", module);
        }
        if (!entry.mentions) entry.mentions = mentioned_by(entry.piece.text);
        collect(*entry.mentions, seen, found);
        found.push_back(&entry.piece);
    }
}

std::vector<const Pieces::Piece*> Pieces::needed_by(const std::string& text) {
    std::vector<bool> seen(entries.size());
    std::vector<const Piece*> found;
    collect(mentioned_by(text), seen, found);
    std::stable_partition(found.begin(), found.end(), [](const Piece* piece) { return piece->is_support; });
    return found;
}

void Pieces::append_whole(std::string& out, const std::string& text) {
    const std::vector<const Piece*> pieces = needed_by(text);
    size_t bytes = out.size() + text.size();
    for (const Piece* piece : pieces) bytes += piece->text.size() + 1;
    out.reserve(bytes);
    for (const Piece* piece : pieces) out.append(piece->text) += '\n';
    out += text;
}

} // namespace kgenc::c
