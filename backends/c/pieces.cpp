#include "backends/c/pieces.hpp"

#include "backends/c/names.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstring>

#include <utility>

namespace kgenc::c {
namespace {

/// Of the `kg_` or `KG_` that all support names have.
constexpr size_t prefix_length = 3;

/// Removes and gives what comes before the separator, or everything.
inline std::string_view take_until(std::string_view& text, std::string_view separator) {
    const size_t end = std::min(separator.size() == 1 ? text.find(separator[0]) : text.find(separator), text.size());
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(std::min(end + separator.size(), text.size()));
    return taken;
}

/// Of the first name in a list. None starts with `_`.
unsigned char mark_of(std::string_view name) { return name[std::min(name.find('_'), name.size()) - 1]; }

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
    if (macros.empty() || text.find("#if") == std::string_view::npos) return std::string(text);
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

std::string Pieces::Family::with_words(std::string text, size_t member) const {
    size_t later = names.size();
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

Pieces::Pieces(std::span<const std::string_view> support_files, std::vector<std::string_view> false_macros,
               std::string module)
    : false_macros(std::move(false_macros)), module(std::move(module)) {
    for (const std::string_view file : support_files) {
        std::string_view rest = embedded_text(file);
        for (take_until(rest, "//: "); !rest.empty();) {
            // A long heading goes on in further comment lines.
            size_t length = rest.find('\n');
            while (rest.substr(length).starts_with("\n// ")) length = rest.find('\n', length + 1);
            const std::string_view heading = rest.substr(0, length);
            rest.remove_prefix(length + 1);
            const std::string_view pattern = take_until(rest, "//: ");
            if (const size_t colon = heading.find(':'); colon != std::string_view::npos)
                named_choices[heading.substr(0, colon)] = heading.substr(colon + 1);
            else
                add_family(heading, pattern.substr(0, pattern.find_last_not_of('\n') + 2));
        }
    }
}

void Pieces::add_family(std::string_view heading, std::string_view pattern) {
    const size_t number = families.size();
    families.push_back({heading, pattern});
    for (std::string_view names = take_until(heading, ";"); !names.empty();) {
        const std::string_view name = take_until(names, " ");
        const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
        const std::string_view stem(
            name.begin(),
            heading.empty() ? name.end() : std::find_if(name.begin() + prefix_length, name.end(), is_capital));
        marks.set(mark_of(name));
        if (stem.size() > prefix_length)
            unread_like(stem).push_back({stem, number});
        else
            read_heading(number);
    }
}

std::vector<Pieces::Stem>& Pieces::unread_like(std::string_view name) {
    return unread[name.size() > prefix_length ? static_cast<unsigned char>(name[prefix_length]) % unread.size() : 0];
}

void Pieces::read_heading(size_t number) {
    Family& family = families[number];
    if (!family.names.empty()) return;
    std::string_view rest = family.heading;
    const std::string_view names = take_until(rest, ";");
    while (!rest.empty()) {
        std::string_view choice = take_until(rest, ";");
        if (choice.find('=') == std::string_view::npos) choice = named_choices.at(words_in(choice)[0]);
        const std::string_view keys = take_until(choice, "=");
        family.choices.push_back({words_in(keys), words_in(choice)});
    }
    family.names = family.with_all_words(names);
    family.entries.resize(family.names.size(), no_entry);
    for (size_t member = 0; member < family.names.size(); member++)
        for (rest = family.names[member]; !rest.empty();)
            if (Member& known = support[take_until(rest, " ")]; known.family <= number) known = {number, member};
}

size_t Pieces::find_support(std::string_view name) {
    for (const Stem& stem : unread_like(name))
        if (name.starts_with(stem.text)) read_heading(stem.family);
    const auto found = support.find(name);
    if (found == support.end()) return no_entry;
    const Member member = found->second;
    size_t& entry = families[member.family].entries[member.number];
    if (entry == no_entry) {
        const std::string& names = families[member.family].names[member.number];
        entry = entries.size();
        entries.push_back({{.name = names.substr(0, names.find(' ')), .is_support = true}, member});
    }
    return entry;
}

size_t& Pieces::entry_of(std::string_view name) {
    if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
    return by_name.emplace(name, find_support(name)).first->second;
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
        size_t& entry = entry_of(name);
        if (entry == no_entry) {
            entry = entries.size();
            entries.push_back({.piece = {name, std::move(text)}});
            return name;
        }
        if (entries[entry].piece.text == text) return name;
    }
}

std::string Pieces::add_data(const std::string& wanted, std::string text) {
    std::string name = add(wanted, std::move(text));
    entries[by_name.at(name)].mentions.emplace();
    return name;
}

std::function<bool(std::string_view)> Pieces::routines() {
    return [this](std::string_view name) {
        const size_t entry = entry_of(concatenate({"kg_", name}));
        return entry != no_entry && entries[entry].piece.is_support;
    };
}

std::vector<size_t> Pieces::mentioned_by(const std::string& text) {
    std::vector<size_t> numbers;
    size_t at = 0;
    for (std::string_view name; !(name = take_name(text, at, marks)).empty();)
        if (const size_t entry = entry_of(name); entry != no_entry) numbers.push_back(entry);
    return numbers;
}

void Pieces::collect(const std::vector<size_t>& wanted, std::vector<const Piece*>& found) {
    for (const size_t number : wanted) {
        Entry& entry = entries[number];
        if (std::exchange(entry.last_search, searches) == searches) continue;
        if (entry.piece.is_support && entry.piece.text.empty()) {
            const Family& family = families[entry.member.family];
            entry.piece.text =
                replace_all(family.with_words(without_branches(family.pattern, false_macros), entry.member.number),
                            "MODULE", module);
        }
        if (!entry.mentions) entry.mentions = mentioned_by(entry.piece.text);
        collect(*entry.mentions, found);
        found.push_back(&entry.piece);
    }
}

std::vector<const Pieces::Piece*> Pieces::needed_by(const std::string& text) {
    searches++;
    std::vector<const Piece*> found;
    collect(mentioned_by(text), found);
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
