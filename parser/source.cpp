#include "parser/source.hpp"

#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {

std::vector<uint32_t> find_line_starts(const std::string& text) {
    std::vector<uint32_t> starts{0};
    for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
        starts.push_back(static_cast<uint32_t>(at + 1));
    return starts;
}

int Location::line() const {
    if (!file) return 0;
    const std::vector<uint32_t>& starts = file->line_starts;
    return static_cast<int>(std::upper_bound(starts.begin(), starts.end(), begin) - starts.begin());
}

int Location::column() const {
    if (!file) return 0;
    const char* text = file->text.data();
    return 1 + static_cast<int>(std::count_if(text + file->line_starts[line() - 1], text + begin, starts_character));
}

std::string Location::text() const { return file ? file->text.substr(begin, end - begin) : ""; }

std::string Location::file_and_line() const {
    if (!file) return "";
    return fmt::format("{}:{}", file->path.substr(file->path.find_last_of('/') + 1), line());
}

} // namespace kgenc
