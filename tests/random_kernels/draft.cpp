#include "tests/random_kernels/draft.hpp"

#include "parser/text.hpp"

namespace kgenc::fuzz {
namespace {

// A part is: opening, kind, separator, fallback, separator, text, closing.
constexpr char opening = '\x01', separator = '\x02', closing = '\x03';

struct Part {
    std::string_view kind, fallback, text, whole;
};

Part part_at(std::string_view draft, size_t begin) {
    const size_t fallback = draft.find(separator, begin) + 1, text = draft.find(separator, fallback) + 1;
    size_t end = text;
    for (int depth = 1; depth > 0; end++) depth += draft[end] == opening ? 1 : draft[end] == closing ? -1 : 0;
    return {draft.substr(begin + 1, fallback - begin - 2), draft.substr(fallback, text - fallback - 1),
            draft.substr(text, end - text - 1), draft.substr(begin, end - begin)};
}

std::vector<std::string_view> replacements_for(const Part& outer) {
    std::vector<std::string_view> found{outer.fallback};
    for (size_t at = 0; (at = outer.text.find(opening, at)) != std::string_view::npos;) {
        const Part inner = part_at(outer.text, at);
        if (inner.kind == outer.kind) found.push_back(inner.whole);
        at += inner.kind == outer.kind ? inner.whole.size() : 1;
    }
    return found;
}

std::string without_marks(std::string_view draft) {
    std::string text;
    for (size_t at = 0; at < draft.size(); at++) {
        if (draft[at] == opening)
            at = draft.find(separator, draft.find(separator, at) + 1);
        else if (draft[at] != closing)
            text += draft[at];
    }
    return text;
}

} // namespace

std::string part(std::string_view kind, std::string_view text, std::string_view fallback) {
    return fmt::format("{0}{1}{2}{3}{2}{4}{5}", opening, kind, separator, fallback, text, closing);
}

std::string render(std::string_view draft) {
    // Each argument brings its own comma, so that any may be dropped.
    const std::string flat = replace_all(without_marks(draft), ", )", ")");
    std::string source;
    size_t depth = 0;
    for (const std::string_view line : split_lines(flat)) {
        if (line.starts_with('}')) depth--;
        source += fmt::format("{:{}}{}\n", "", 4 * depth, line);
        if (line.ends_with('{')) depth++;
    }
    return source;
}

std::string shrink(std::string draft, ir::Callback<bool(const std::string&)> still_fails) {
    const auto simplify_at = [&](size_t at) {
        const Part old = part_at(draft, at);
        for (const std::string_view replacement : replacements_for(old)) {
            std::string simpler = std::string(draft).replace(at, old.whole.size(), replacement);
            if (!still_fails(render(simpler))) continue;
            draft = std::move(simpler);
            return true;
        }
        return false;
    };
    for (size_t before = SIZE_MAX; draft.size() < before;) {
        before = draft.size();
        for (size_t at = 0; (at = draft.find(opening, at)) != std::string::npos;)
            if (!simplify_at(at)) at++;
    }
    return draft;
}

} // namespace kgenc::fuzz
