#pragma once
// Include this for fmt::format. fmt's heavy headers are compiled once, in text.cpp.
#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kgenc {

/// Several times as fast as fmt::format, for the printer's inner loops.
std::string concatenate(std::initializer_list<std::string_view> parts);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Joins what `spell` gives for each item.
template <class Items, class Spell>
std::string join(const Items& items, std::string_view separator, const Spell& spell) {
    std::vector<std::string> parts;
    for (const auto& item : items) parts.emplace_back(spell(item));
    return join(parts, separator);
}

void replace_in(std::string& text, std::string_view from, std::string_view to);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

/// The lines of `text`, without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// "; did you mean 'x'?" for the candidate nearest to a misspelt name, or nothing when none is near.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

} // namespace kgenc
