#include "backends/c/pieces.hpp"

#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstring>

namespace kgenc::c {
namespace {

/// Removes and gives what comes before the separator, or everything.
std::string_view take_until(std::string_view& text, std::string_view separator) {
    const size_t end = std::min(text.find(separator), text.size());
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(std::min(end + separator.size(), text.size()));
    return taken;
}

bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');
}

/// Gives the next identifier that has a `_`, outside comments and strings, and moves `at` past it. Empty at the end.
std::string_view take_name(const std::string& text, size_t& at) {
    const auto skip_to = [&](const char* signs) { return text[at += std::strcspn(&text[at], signs)]; };
    for (char sign = 0; (sign = skip_to("_\"/")) != '\0'; at++) {
        if (sign == '"') {
            for (at++; skip_to("\"\\") == '\\';) at += 2;
        } else if (sign == '/') {
            if (text[at + 1] == '*') at = text.find("*/", at) + 1;
        } else {
            size_t begin = at;
            while (begin > 0 && is_word_character(text[begin - 1])) begin--;
            while (is_word_character(text[at])) at++;
            return std::string_view(text).substr(begin, at - begin);
        }
    }
    return {};
}

template <class Words>
std::string with_words(std::string_view pattern, const Words& words) {
    std::string text(pattern);
    for (const auto& [word, value] : words) text = replace_all(std::move(text), word, value);
    return text;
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

Pieces::Pieces(std::span<const std::string_view> support_files, std::vector<std::string_view> false_macros,
               std::string module)
    : false_macros(std::move(false_macros)), module(std::move(module)) {
    for (const std::string_view file : support_files) {
        std::string_view rest = embedded_text(file);
        for (take_until(rest, "//: "); !rest.empty();) {
            // A long heading goes on in further comment lines.
            size_t length = rest.find('\n');
            while (rest.substr(length).starts_with("\n// ")) length = rest.find('\n', length + 1);
            std::string_view heading = rest.substr(0, length);
            rest.remove_prefix(length + 1);
            std::string_view pattern = take_until(rest, "//: ");
            pattern = pattern.substr(0, pattern.find_last_not_of('\n') + 2);
            if (heading.find(':') != std::string_view::npos) {
                const std::string_view name = take_until(heading, ":");
                named_choices[name] = heading;
                continue;
            }
            const std::string_view names = take_until(heading, ";");
            add_support(names, heading, pattern, {});
        }
    }
}

void Pieces::add_support(std::string_view names, std::string_view choices, std::string_view pattern,
                         const Words& words) {
    const auto trimmed = [](std::string_view text) { return text.substr(text.find_first_not_of(" \n/")); };
    if (choices.empty()) {
        const std::string all = with_words(names, words);
        entries.push_back({{.name = all.substr(0, all.find(' ')), .is_support = true}, pattern, words});
        for (std::string_view rest = all; !rest.empty();)
            by_name[std::string(take_until(rest, " "))] = entries.size() - 1;
        return;
    }
    std::string_view alternatives = take_until(choices, ";");
    if (alternatives.find('=') == std::string_view::npos) alternatives = named_choices.at(trimmed(alternatives));
    const std::string_view keys = take_until(alternatives, "=");
    while (!alternatives.empty()) {
        Words more = words;
        std::string_view values = take_until(alternatives, "|");
        for (std::string_view rest = keys; !rest.empty();) {
            const std::string_view key = trimmed(take_until(rest, ","));
            more.emplace_back(key, trimmed(take_until(values, ",")));
        }
        add_support(names, choices, pattern, more);
    }
}

std::string Pieces::add(const std::string& wanted, const std::string& text) {
    const size_t at = text.find_first_of("@\"");
    for (int number = 1;; number++) {
        std::string name = number == 1 ? wanted : fmt::format("{}_{}", wanted, number), own = text;
        if (at != std::string::npos && text[at] == '@') own.replace(at, 1, name);
        const auto [entry, is_new] = by_name.try_emplace(name, entries.size());
        if (is_new) entries.push_back({.piece = {name, own}});
        if (entries[entry->second].piece.text == own) return name;
    }
}

std::set<std::string, std::less<>> Pieces::routines() const {
    std::set<std::string, std::less<>> names;
    for (const auto& [name, number] : by_name)
        if (entries[number].piece.is_support) names.insert(name.substr(name.find('_') + 1));
    return names;
}

std::vector<size_t> Pieces::mentioned_by(const std::string& text) const {
    std::vector<size_t> numbers;
    size_t at = 0;
    for (std::string_view name; !(name = take_name(text, at)).empty();)
        if (const auto named = by_name.find(name); named != by_name.end()) numbers.push_back(named->second);
    return numbers;
}

void Pieces::collect(const std::vector<size_t>& wanted, std::vector<bool>& seen, std::vector<const Piece*>& found) {
    for (const size_t number : wanted) {
        if (seen[number]) continue;
        seen[number] = true;
        Entry& entry = entries[number];
        if (entry.piece.text.empty())
            entry.piece.text =
                replace_all(with_words(without_branches(entry.pattern, false_macros), entry.words), "MODULE", module);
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

std::string Pieces::complete(const std::string& text) {
    const std::vector<const Piece*> pieces = needed_by(text);
    size_t bytes = text.size();
    for (const Piece* piece : pieces) bytes += piece->text.size() + 1;
    std::string whole;
    whole.reserve(bytes);
    for (const Piece* piece : pieces) whole.append(piece->text) += '\n';
    whole += text;
    return whole;
}

} // namespace kgenc::c
