#include "cli/diff.hpp"

#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {
namespace {

using Lines = std::vector<std::string_view>;

/// With their ends, which count as a difference.
Lines lines_of(std::string_view text) {
    Lines lines;
    while (!text.empty()) {
        lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
        text.remove_prefix(lines.back().size());
    }
    return lines;
}

/// One of ' ', '-' and '+' for each line of the diff, by Myers's algorithm. Texts that differ in thousands of lines
/// are shown as replaced whole.
std::string edit_script(const Lines& before, const Lines& after) {
    constexpr int most_edits = 3000;
    const int before_size = static_cast<int>(before.size()), after_size = static_cast<int>(after.size());
    // reach[edits][added]: how far into `before` a script gets with that many edits, of which `added` add a line.
    std::vector<std::vector<int>> reach;
    const auto adds = [&](int edits, int added) {
        return added == edits || (added > 0 && reach[edits - 1][added] < reach[edits - 1][added - 1]);
    };
    const auto after_edit = [&](int edits, int added) {
        if (edits == 0) return 0;
        return adds(edits, added) ? reach[edits - 1][added - 1] : reach[edits - 1][added] + 1;
    };
    const auto trace_back = [&](int edits, int added) {
        std::string script;
        for (; edits >= 0; --edits) {
            script.append(reach[edits][added] - after_edit(edits, added), ' ');
            if (edits == 0) break;
            script += adds(edits, added) ? '+' : '-';
            if (script.back() == '+') --added;
        }
        return std::string(script.rbegin(), script.rend());
    };
    for (int edits = 0; edits <= most_edits; ++edits) {
        reach.emplace_back();
        for (int added = 0; added <= edits; ++added) {
            int old_line = after_edit(edits, added), new_line = old_line + 2 * added - edits;
            for (; old_line < before_size && new_line < after_size && before[old_line] == after[new_line]; ++old_line)
                ++new_line;
            reach.back().push_back(old_line);
            if (old_line == before_size && new_line == after_size) return trace_back(edits, added);
        }
    }
    return std::string(before.size(), '-') + std::string(after.size(), '+');
}

std::string range_text(size_t first, size_t end) {
    return fmt::format("{},{}", end > first ? first + 1 : first, end - first);
}

} // namespace

std::string unified_diff(std::string_view before, std::string_view after) {
    constexpr size_t context = 3;
    const Lines old_lines = lines_of(before), new_lines = lines_of(after);
    const std::string script = edit_script(old_lines, new_lines);
    std::string text;
    size_t at = 0, old_line = 0, new_line = 0;
    for (size_t change = script.find_first_not_of(' '); change != std::string::npos;
         change = script.find_first_not_of(' ', at)) {
        for (; at + context < change; ++at) ++old_line, ++new_line;
        const size_t gap = script.find(std::string(2 * context + 1, ' '), change);
        const size_t end = std::min(script.size(), script.find_last_not_of(' ', gap) + 1 + context);
        const size_t old_first = old_line, new_first = new_line;
        std::string hunk;
        for (; at < end; ++at) {
            hunk += script[at];
            hunk += script[at] == '+' ? new_lines[new_line] : old_lines[old_line];
            if (!hunk.ends_with('\n')) hunk += "\n\\ No newline at end of file\n";
            if (script[at] != '+') ++old_line;
            if (script[at] != '-') ++new_line;
        }
        text +=
            fmt::format("@@ -{} +{} @@\n{}", range_text(old_first, old_line), range_text(new_first, new_line), hunk);
    }
    return text;
}

} // namespace kgenc
