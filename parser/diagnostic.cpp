#include "parser/diagnostic.hpp"

#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {
namespace {

constexpr size_t most_shown = 100;
constexpr size_t longest_excerpt = 160; ///< bytes of a source line
constexpr size_t tab_width = 4;

constexpr std::string_view bold = "1", red = "1;31", green = "1;32", magenta = "1;35", cyan = "1;36";

/// A piece of a line as it is shown: tabs become blanks, and no control character reaches the terminal.
std::string printable(std::string_view text) {
    std::string shown;
    for (const char c : text) {
        if (c == '\t')
            shown.append(tab_width, ' ');
        else
            shown += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
    }
    return shown;
}

size_t width(const std::string& text) { return std::count_if(text.begin(), text.end(), starts_character); }

/// The first line of a location, in three pieces. A long line is cut down to the surroundings of the mark.
struct Excerpt {
    std::string before, marked, after;
};

Excerpt excerpt_of(const Location& location) {
    const std::string_view text = location.file->text;
    const size_t line_begin = location.file->line_starts[location.line() - 1];
    const size_t line_end = std::min(text.find('\n', location.begin), text.size());
    const size_t mark = location.begin;
    size_t from = line_begin;
    if (line_end - line_begin > longest_excerpt && mark - line_begin > longest_excerpt / 2)
        from = mark - longest_excerpt / 2;
    size_t to = std::min(line_end, from + longest_excerpt);
    while (from < mark && !starts_character(text[from])) from++;
    while (to > mark && to < line_end && !starts_character(text[to])) to--;
    const size_t mark_end = std::clamp<size_t>(location.end, mark, to);
    return {(from > line_begin ? "..." : "") + printable(text.substr(from, mark - from)),
            printable(text.substr(mark, mark_end - mark)),
            printable(text.substr(mark_end, to - mark_end)) + (to < line_end ? "..." : "")};
}

struct Renderer {
    bool colour;
    std::string out;

    std::string paint(std::string_view style, std::string_view text) const {
        return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
    }

    void message(const Location& location, std::string_view style, std::string_view label, std::string_view text) {
        const std::string place =
            location.file ? fmt::format("{}:{}:{}:", location.file->path, location.line(), location.column())
                          : "kgenc:";
        out += fmt::format("{} {} {}\n", paint(bold, place), paint(style, label), text);
        if (!location.file) return;
        const auto [before, marked, after] = excerpt_of(location);
        if (before.empty() && marked.empty() && after.empty()) return;
        const std::string gutter = fmt::format("{:5}", location.line());
        const std::string caret = "^" + std::string(std::max<size_t>(width(marked), 1) - 1, '~');
        out += fmt::format("{} | {}{}{}\n", gutter, before, marked, after);
        out += fmt::format("{} | {}{}\n", std::string(gutter.size(), ' '), std::string(width(before), ' '),
                           paint(green, caret));
    }

    void diagnostic(const Diagnostic& shown) {
        const bool error = shown.severity == Severity::Error;
        message(shown.location, error ? red : magenta,
                error ? "error:" : "warning:", fmt::format("{} [{}]", shown.message, shown.kind.name));
        for (const Note& note : shown.notes) message(note.location, cyan, "note:", note.message);
    }
};

std::pair<std::string_view, uint32_t> reading_order(const Diagnostic* diagnostic) {
    const Location& location = diagnostic->location;
    return {location.file ? std::string_view(location.file->path) : "", location.begin};
}

} // namespace

void Diagnostics::report(Diagnostic diagnostic) {
    const Location& place = diagnostic.location;
    failed = failed || diagnostic.severity == Severity::Error;
    if (place.file && !seen.emplace(place.file, place.begin, place.end, diagnostic.kind.name).second) return;
    reported.push_back(std::move(diagnostic));
}

void Diagnostics::error(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes) {
    report({kind, location, std::move(message), std::move(notes), Severity::Error});
}

void Diagnostics::warning(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes) {
    report({kind, location, std::move(message), std::move(notes), Severity::Warning});
}

std::string Diagnostics::render(bool colour) const {
    // Errors are picked first, so that a flood of warnings cannot hide them.
    std::vector<const Diagnostic*> shown;
    for (const Severity severity : {Severity::Error, Severity::Warning})
        for (const Diagnostic& diagnostic : reported)
            if (diagnostic.severity == severity && shown.size() < most_shown) shown.push_back(&diagnostic);
    std::stable_sort(shown.begin(), shown.end(),
                     [](const Diagnostic* a, const Diagnostic* b) { return reading_order(a) < reading_order(b); });
    Renderer renderer{colour};
    for (const Diagnostic* diagnostic : shown) renderer.diagnostic(*diagnostic);
    if (shown.size() < reported.size())
        renderer.message({}, cyan, "note:", fmt::format("{} more are not shown", reported.size() - shown.size()));
    return renderer.out;
}

} // namespace kgenc
