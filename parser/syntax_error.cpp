#include "parser/syntax_error.hpp"

#include "parser/limits.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace kgenc::syntax {
namespace {

constexpr DiagnosticKind syntax_error{"syntax"};
constexpr DiagnosticKind bad_token{"bad-token"};
constexpr DiagnosticKind keyword_as_name{"keyword-as-name"};
constexpr DiagnosticKind c_habit{"c-habit"};
constexpr DiagnosticKind too_deep{"too-deep"};

bool is_word(std::string_view text) {
    return !text.empty() && (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '_');
}

bool is_number(std::string_view text) {
    if (text.starts_with('.')) text.remove_prefix(1);
    return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
}

/// Whether `text` is one of the words of `choices`.
bool among(std::string_view text, std::string_view choices) {
    return !text.empty() && fmt::format(" {} ", choices).find(fmt::format(" {} ", text)) != std::string::npos;
}

/// Words and signs that a C, CUDA or OpenCL programmer may write, and what the language has in their place.
struct Habit {
    std::string_view tokens;
    std::string_view advice;
};

constexpr std::string_view no_pointers = "there are no pointers; a kernel takes a buffer, 'in f32 x(n)', and a "
                                         "function gives results through 'out' or 'inout' parameters";
constexpr std::string_view no_threads =
    "there are no threads or barriers; write 'foreach (i : n)' for the points, and kgenc maps them to the device";

constexpr Habit foreign_words[] = {
    {"__global__ __kernel", "a kernel is declared as 'kernel name(in f32 x(n), out f32 y(n)) { ... }'"},
    {"__device__ __host__ __forceinline__ static inline extern volatile register",
     "no such qualifier is needed; leave it out"},
    {"__global __constant __restrict__ __restrict restrict", no_pointers},
    {"__shared__ __local", "there is no shared memory to declare; kgenc stages data there by itself"},
    {"__constant__ constexpr", "a constant or a table is declared with 'const'"},
    {"threadIdx blockIdx blockDim gridDim", no_threads},
    {"struct class union", "there are no structs; use a fixed-size array, 'f32 p[3]', or separate arguments"},
    {"enum", "there are no enums; write 'const int name = 0;'"},
    {"typedef using", "a type is given a name by 'param type real = f32;'"},
    {"template", "a function is generic when a parameter is 'auto': 'auto twice(auto x)'"},
    {"switch case default", "there is no 'switch'; write 'if' and 'else if'"},
    {"goto", "there is no 'goto'; use 'break', 'continue' or 'return'"},
    {"unsigned signed long short char", "integer types are named by width: i8, i16, i32, i64, u8, u16, u32, u64"},
};

constexpr Habit directives[] = {
    {"define undef",
     "there is no preprocessor; write 'const int n = 4;', a function, or 'param int n = 4;' for what -D may set"},
    {"include", "there is no preprocessor; write 'import \"file.kg\";' (the maths functions are built in)"},
    {"if ifdef ifndef elif else endif",
     "there is no preprocessor; an 'if' on a 'param' emits only the branch that it takes"},
    {"pragma", "there are no pragmas; kgenc unrolls loops by itself, and reads each imported file once"},
};

std::optional<std::string_view> advice_on(std::string_view token, std::span<const Habit> habits) {
    for (const Habit& habit : habits)
        if (among(token, habit.tokens)) return habit.advice;
    return std::nullopt;
}

/// The tokens around a stop, numbered from it: 0 is the one that the grammar could not take.
struct Surroundings {
    const std::vector<Location>& before;
    const std::vector<Location>& after;
    std::string_view expected;
    Location innermost;

    Location at(int place) const {
        const auto distance = static_cast<size_t>(std::abs(place));
        if (place < 0) return distance <= before.size() ? before[before.size() - distance] : Location{};
        return distance < after.size() ? after[distance] : Location{};
    }
    std::string operator[](int place) const { return at(place).text(); }
    Location span(int first, int last) const { return {at(first).file, at(first).begin, at(last).end}; }
};

using Finding = std::optional<Diagnostic>;

Diagnostic habit(Location location, std::string_view advice) { return {c_habit, location, std::string(advice)}; }

Finding find_bad_token(const Surroundings& near) {
    const std::string found = near[0];
    const auto bad = [&](std::string message) { return Diagnostic{bad_token, near.at(0), std::move(message)}; };
    const auto first = static_cast<unsigned char>(found.empty() ? ' ' : found[0]);
    constexpr std::string_view not_utf8 = "this is not UTF-8; save the file as UTF-8";
    if (found == "/*") {
        const bool closed = near.at(0).file->text.find("*/", near.at(0).end) != std::string::npos;
        return bad(std::string(closed ? not_utf8 : "this comment has no closing '*/'"));
    }
    if (first > 0x7f && found.size() == 1) return bad(std::string(not_utf8));
    if (first > 0x7f) return bad(fmt::format("'{}' may stand only in a comment; names and operators are ASCII", found));
    if (std::iscntrl(first) != 0) return bad(fmt::format("stray control character 0x{:02x}", first));
    const std::string last = near[-1];
    if (is_number(found) &&
        (near.expected == "an expression" || (among(last, "return [ { ,") && !near.expected.starts_with("a "))))
        return bad(
            fmt::format("'{:.40}' is not a number; write one like 42, 0xff, 7u, 1.5e-3, 2.0f or 0x1.8p1", found));
    return std::nullopt;
}

/// Such words are ordinary names, so they count only when they stand where the declaration went wrong.
Finding find_foreign_word(const Surroundings& near) {
    if (near[0] == "#") {
        const auto advice = advice_on(near[1], directives);
        return advice ? habit(near.span(0, 1), *advice) : habit(near.at(0), "a comment begins with '//', not '#'");
    }
    if (near[0] == "{" && near[-1] == ")" && near.expected == "';'")
        for (int place = -2; near.at(place).file && !among(near[place], "; { }"); place--)
            if (near[place] == "switch") return habit(near.at(place), *advice_on("switch", foreign_words));
    for (const int place : {-3, -2, -1, 0}) {
        const bool qualifies = is_word(near[place + 1]) || (place == -1 && among(near[0], ". < : {"));
        const auto advice = advice_on(near[place], foreign_words);
        if (advice && qualifies && (place >= -2 || is_word(near[-1]))) return habit(near.at(place), *advice);
    }
    return std::nullopt;
}

Finding find_foreign_expression(const Surroundings& near) {
    const std::string found = near[0];
    const bool wants_operand = near.expected == "an expression" || near.expected.starts_with("a statement");
    if (found == "*" && near[-1] == "*") return habit(near.span(-1, 0), "there is no '**'; write pow(x, y)");
    if (found == "&" && wants_operand)
        return habit(near.at(0),
                     "there are no addresses; declare the parameter 'out' or 'inout' and pass the variable itself");
    if (found == "->" || (among(found, "* &") && (wants_operand || near.expected == "a name")))
        return habit(near.at(0), no_pointers);
    if (found == "*" && kind_of_word(near[-1]) == WordKind::Type) return habit(near.at(0), no_pointers);
    if (near[-3] == "(" && is_word(near[-2]) && near[-1] == ")" && (!is_word(near[-4]) || near[-4] == "return") &&
        (is_word(found) || is_number(found) || found == "("))
        return habit(near.span(-3, -1), fmt::format("a conversion is written '{}(x)'", near[-2]));
    if (found == ".")
        return habit(near.at(0), "values have no members; index a fixed-size array with square brackets, 'v[0]'");
    if (found == "," && near.expected == "']'")
        return habit(near.at(0), "a buffer is indexed as 'a(i, j)', and a fixed-size array as 'a[i][j]'");
    if (among(found, "++ --"))
        return habit(near.at(0), fmt::format("'{}' is a statement of its own, and gives no value", found));
    if (found == "=" && near.expected == "')'")
        return habit(near.at(0), "an assignment is a statement, and gives no value; to compare, write '=='");
    if (among(found, "= += -= *= /=") && near.expected == "';'" && near.at(0).line() == near.at(-1).line())
        return habit(near.at(0), "an assignment is a statement of its own, and gives no value");
    return std::nullopt;
}

Finding find_foreign_declaration(const Surroundings& near) {
    const std::string found = near[0];
    if (found == "void" && near[-1] == "kernel")
        return habit(near.at(0), "a kernel has no result type; leave 'void' out");
    if (found == ";" && near.expected == "'{'" && near[-1] == ")")
        return habit(near.at(0), "a function needs its body, and no prototype: declarations may come in any order");
    if (among(found, "= ; [") && near.expected == "'('" && !near.innermost.file && near[-2] != "kernel")
        return habit(near.at(-1), "there are no global variables; declare it 'const', or 'param' if -D may set it");
    if (found == "(" && near.expected == "';'" && kind_of_word(near[-2]) == WordKind::Type)
        return habit(near.at(0), "only arguments and 'temp' buffers have round brackets; a local array is 'f32 a[3]'");
    if (found == "[" && near.expected == "a name") return habit(near.at(0), "extents follow the name: 'f32 a[3]'");
    if (found == "(" && near.expected == "a name" && among(near[-2], "in out inout ( ,"))
        return Diagnostic{syntax_error, near.at(-1), fmt::format("'{0}' needs a type, as in 'f32 {0}'", near[-1])};
    const bool in_loop_head =
        among(near[-2], "for foreach") || among(near[-3], "for foreach") || among(near[-4], "for foreach");
    const bool keyword_as_index = near.expected == "a name" && near[1] == ":";
    if (in_loop_head && !keyword_as_index && (among(found, ": in =") || near[1] == ":" || near[2] == ":"))
        return habit(near.at(0), "a range is written '(i : n)' or '(i : a .. b)', and its index takes no type");
    return std::nullopt;
}

Finding find_keyword_as_name(const Surroundings& near) {
    const bool wants_name = near.expected == "a name" && !is_word(near[1]);
    const bool used_as_variable =
        near.expected != "';'" && (among(near[1], "= += -= *= /= [") || among(near[0], "in out inout temp"));
    if (kind_of_word(near[0]) == WordKind::Name || !(wants_name || (used_as_variable && !is_word(near[1]))))
        return std::nullopt;
    return Diagnostic{keyword_as_name, near.at(0), fmt::format("'{}' is a keyword, so it cannot be a name", near[0])};
}

Diagnostic plain_error(const Surroundings& near) {
    const std::string found = near[0];
    const bool closes =
        near.expected.ends_with("')'") || near.expected.ends_with("']'") || near.expected.ends_with("'}'");
    Diagnostic error{syntax_error, near.at(0),
                     fmt::format("expected {}, but found {}", near.expected,
                                 found.empty() ? "the end of the text" : fmt::format("'{:.40}'", found))};
    // What is missing belongs after the last good token, which may be lines away from the next.
    const Location last = near.at(-1);
    if (last.file && (found.empty() || ((near.expected == "';'" || closes) && !near.expected.starts_with("a ") &&
                                        last.line() < near.at(0).line())))
        error.location = {last.file, last.end, last.end};
    if (closes && near.innermost.file && near.innermost.line() != error.location.line())
        error.notes.push_back({near.innermost, fmt::format("this '{}' is still open", near.innermost.text())});
    return error;
}

} // namespace

bool FailedDeclaration::begins_declaration(const Location& token, std::string_view text) const {
    if (before.empty() && after.empty()) return false;
    if (file.text[token.begin - 1] != '\n' || !(is_word(text) || text == "#")) return false;
    return text == "kernel" || text == "param" || text == "import" || (open.empty() && text != "else");
}

void FailedDeclaration::track_brackets(const Location& token, std::string_view text) {
    if (text.size() != 1) return;
    const auto in_braces = [&] { return file.text[open.back().begin] == '{'; };
    if (text == "(" || text == "[" || text == "{") open.push_back(token);
    if ((text == ")" || text == "]") && !open.empty() && !in_braces()) open.pop_back();
    if (text != "}") return;
    while (!open.empty() && !in_braces()) open.pop_back();
    if (!open.empty()) open.pop_back();
}

bool FailedDeclaration::add(Location token) {
    constexpr size_t most_skipped = 20000; // past this, finding more errors is not worth the wait
    const std::string_view text = std::string_view(file.text).substr(token.begin, token.end - token.begin);
    if (token.begin >= stop) {
        if (after.empty() && !open.empty()) innermost = open.back();
        const bool hopeless = text.empty() || text == "/*" || after.size() > most_skipped;
        const bool found_next = !hopeless && begins_declaration(token, text);
        after.push_back(token);
        resume = found_next ? token.begin : static_cast<uint32_t>(file.text.size());
        if (hopeless || found_next) return false;
    } else {
        before.push_back(token);
    }
    track_brackets(token, text);
    return true;
}

Diagnostic FailedDeclaration::explain() const {
    const Surroundings near{before, after, expected, innermost};
    for (const auto find :
         {find_bad_token, find_foreign_word, find_foreign_expression, find_foreign_declaration, find_keyword_as_name})
        if (Finding finding = find(near)) return *finding;
    return plain_error(near);
}

Diagnostic too_nested(Location location) {
    return {too_deep, location, fmt::format("brackets and statements nest more than {} deep", max_nesting)};
}

Diagnostic expression_too_deep(Location location) {
    return {too_deep, location,
            fmt::format("this expression is more than {} operations deep; split it over several variables",
                        max_expression_depth)};
}

Diagnostic statement_too_deep(Location location) {
    return {
        too_deep, location,
        fmt::format("statements nest more than {} deep, counting each 'else if'; use a table", max_statement_depth)};
}

Diagnostic misplaced_range(Location location) {
    return {syntax_error, location,
            "a reduction ends with its ranges and then one value, as in 'sum(i : n, j : m, value)'"};
}

} // namespace kgenc::syntax
