#define FMT_HEADER_ONLY
#include "parser/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace kgenc {
namespace {

// Distributions ship no static fmt, so this file emits the functions that <fmt/core.h> only declares.
[[gnu::used]] std::string (*const emit_format)(fmt::string_view, fmt::format_args) = &fmt::vformat;
[[gnu::used]] void (*const emit_print)(fmt::string_view, fmt::format_args) = &fmt::vprint;
[[gnu::used]] void (*const emit_file_print)(std::FILE*, fmt::string_view, fmt::format_args) = &fmt::vprint;
[[gnu::used]] const auto emit_assertion = &fmt::detail::assert_fail;

/// Edits from one word to the other, a swap of neighbours counting as one.
size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> before(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (size_t i = 1; i <= a.size(); i++) {
        before.swap(last);
        last.swap(row);
        row[0] = i;
        for (size_t j = 1; j <= b.size(); j++) {
            row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = std::min(row[j], before[j - 2] + 1);
        }
    }
    return row.back();
}

} // namespace

std::string concatenate(std::initializer_list<std::string_view> parts) {
    size_t bytes = 0;
    for (const std::string_view part : parts) bytes += part.size();
    std::string text;
    text.reserve(bytes);
    for (const std::string_view part : parts) text += part;
    return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    size_t bytes = 0;
    for (const std::string& part : parts) bytes += part.size() + separator.size();
    std::string text;
    text.reserve(bytes);
    for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

void replace_in(std::string& text, std::string_view from, std::string_view to) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
    replace_in(text, from, to);
    return text;
}

std::vector<std::string_view> split_lines(std::string_view text) {
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        const size_t end = std::min(text.find('\n'), text.size());
        lines.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return lines;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates) {
    constexpr size_t longest_name = 64;
    if (name.size() > longest_name) return "";
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    for (const std::string& candidate : candidates)
        if (name.size() > 2 && name != candidate && std::ranges::equal(name, candidate, {}, lower, lower))
            return fmt::format("; did you mean '{}'?", candidate);
    size_t limit = (name.size() + 1) / 3 + 1;
    std::string hint;
    for (const std::string& candidate : candidates) {
        if (candidate.size() >= name.size() + limit || name.size() >= candidate.size() + limit) continue;
        const size_t distance = edit_distance(name, candidate);
        if (distance == 0 || distance >= limit || distance >= name.size()) continue;
        limit = distance;
        hint = fmt::format("; did you mean '{}'?", candidate);
    }
    return hint;
}

} // namespace kgenc
