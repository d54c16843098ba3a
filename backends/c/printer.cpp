#include "backends/c/function_printer.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/vector.hpp"
#include "parser/text.hpp"

#include <cmath>

namespace kgenc::c {

using namespace ir;

namespace {

/// The space that follows a comma or an operator within the fewest brackets, and is latest; else the line's end.
size_t best_break(std::string_view line, size_t room) {
    size_t best = line.size();
    int brackets = 0, fewest = INT32_MAX;
    bool quoted = false;
    for (size_t k = 0; k < line.size() && (k <= room || best == line.size()); k++) {
        const char c = line[k];
        if (c >= '_' || (c >= '0' && c <= 'Z')) continue;
        k += c == '\\' ? 1 : 0;
        quoted = quoted != (c == '"');
        if (quoted) continue;
        brackets += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
        if (c != ' ' || k <= room / 3 || brackets > fewest) continue;
        const bool after_operator = std::string_view("+-*/&|^?:=<>").find(line[k - 1]) != std::string_view::npos &&
                                    (line[k - 2] == ' ' || line[k - 2] == line[k - 1]);
        if (line[k - 1] != ',' && !after_operator) continue;
        best = k;
        fewest = brackets;
    }
    return best;
}

} // namespace

Expr verbatim(const std::string& text, Type type, Operands subscripts) {
    return intrinsic("=" + text, type, std::move(subscripts));
}

Printer::Printer(Dialect spelling, std::string module, bool line_directives)
    : dialect(std::move(spelling)), pieces(dialect.support, dialect.false_macros, std::move(module)),
      line_directives(line_directives) {}

std::string Printer::type(Type type) const {
    return is_vector(type) ? "kg_" + vector_name(type) : std::string(dialect.types[static_cast<size_t>(type)]);
}

std::string Printer::literal(Type type, Scalar value) const {
    if (type == Type::Bool) return value.bits != 0 ? "true" : "false";
    if (is_half(type)) return fmt::format("{:#06x}", value.bits);
    if (is_float(type)) {
        const double number = to_double(value, type);
        const std::string_view widen = type == Type::F64 ? "(double)" : "";
        if (std::isnan(number)) return fmt::format("{}NAN", widen);
        if (std::isinf(number)) return fmt::format("{}{}INFINITY", number < 0 ? "-" : "", widen);
        const std::string digits = to_text(value, type);
        return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + (type == Type::F32 ? "f" : "");
    }
    const std::string_view length = bytes_of(type) == 8 ? dialect.long_suffix : "";
    if (bytes_of(type) < 4) return to_text(value, type);
    if (is_unsigned(type))
        return value.bits > UINT16_MAX ? fmt::format("{:#x}u{}", value.bits, length)
                                       : fmt::format("{}u{}", value.bits, length);
    // The least value is not the negation of any literal of its type.
    if (value == lowest(type)) return fmt::format("({}{} - 1)", value.integer() + 1, length);
    return std::to_string(value.integer()).append(length);
}

std::string Printer::name_of(const FunctionRef& function) {
    if (const auto found = functions.find(function); found != functions.end()) return found->second;
    const bool is_users = function->location.file != nullptr;
    std::string text = FunctionPrinter(*this, function->body).definition(*function);
    // An entry is launched from one place, and is too large to keep.
    if (function->group_limit != 0) return pieces.add(function->name, std::move(text));
    return functions[function] = pieces.add(prefixed(is_users ? "fn" : "kg", function->name), std::move(text));
}

std::string Printer::name_of_table(const Var& table) {
    if (const auto found = tables.find(table); found != tables.end()) return found->second;
    const Type stored = table->type == Type::Bool ? Type::U8 : table->type;
    std::vector<std::string> items;
    for (const Scalar value : table->values) {
        const double number = is_float(stored) && !is_half(stored) ? to_double(value, stored) : 0;
        if (dialect.has_constant_infinity || std::isfinite(number))
            items.push_back(literal(stored, value));
        else
            items.emplace_back(std::isnan(number) ? "0.0f / 0.0f" : number < 0 ? "-1.0f / 0.0f" : "1.0f / 0.0f");
    }
    for (size_t k = table->extents.size(); k-- > 0;) {
        std::vector<std::string> rows;
        for (auto first = items.begin(); first != items.end(); first += table->extents[k])
            rows.push_back("{" + join({first, first + table->extents[k]}) + "}");
        items = std::move(rows);
    }
    const std::string text =
        fmt::format("{}{} @{} = {};", dialect.table, type(stored), extents_text(table->extents), items[0]);
    return tables[table] = pieces.add(prefixed("table", table->name), wrapped(text, 0));
}

std::string Printer::body(const Block& block, const std::vector<std::string>& reserved) {
    return FunctionPrinter(*this, block).braces(block, reserved);
}

void append_wrapped(std::string& text, std::string_view line, int depth) {
    constexpr size_t width = 120, indent = 4, least_room = 60;
    for (size_t margin = indent * depth;; margin = indent * (depth + 1)) {
        const size_t room = std::max(width - std::min(margin, width), least_room);
        const size_t end = line.size() <= room ? line.size() : best_break(line, room);
        text.append(margin, ' ').append(line.substr(0, end)) += '\n';
        if (end == line.size()) return;
        line.remove_prefix(end + 1);
    }
}

std::string wrapped(std::string_view line, int depth) {
    std::string text;
    append_wrapped(text, line, depth);
    return text;
}

} // namespace kgenc::c
