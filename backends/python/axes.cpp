#include "backends/python/axes.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {
namespace {

using namespace ir;

constexpr DiagnosticKind python_dimension{"python-dimension"};

std::vector<Expr> stored_shape(const Variable& buffer) {
    const StorageMap map = storage_map(buffer);
    const std::vector<Expr> shape = shape_of(buffer);
    std::vector<Expr> stored;
    for (const size_t k : map.strided) stored.push_back(shape[k]);
    int64_t block = 1;
    for (size_t k = 0; k < shape.size(); k++) {
        if (map.placements[k].stride >= 0) continue;
        stored.push_back(divide_up(shape[k], map.placements[k].block));
        block *= map.placements[k].block;
    }
    if (block > 1) stored.push_back(index(block));
    return stored;
}

VarSet sizes_in(const Expr& expr) {
    VarSet sizes = variables_of(expr);
    std::erase_if(sizes, [](const Var& variable) { return variable->storage != Storage::Size; });
    return sizes;
}

/// In each size, when the others are known.
bool is_linear(const Expr& expr) {
    if (scalar_of(expr) || sizes_in(expr).empty()) return true;
    const bool keeps_linear = expr->op == Op::Add || expr->op == Op::Subtract ||
                              (expr->op == Op::Multiply && !mentions(expr->operands[0], sizes_in(expr->operands[1])));
    return keeps_linear && std::ranges::all_of(expr->operands, is_linear);
}

/// A format with the operands as its arguments, then the width in bits; or nothing.
std::string_view operation_format(Op op) {
    switch (op) {
    case Op::Cast: return "{0}";
    case Op::Negate: return "(-{0})";
    case Op::Not: return "(not {0})";
    case Op::Complement: return "(~{0})";
    case Op::Select: return "({1} if {0} else {2})";
    case Op::Divide: return "_divide({0}, {1})";
    case Op::Remainder: return "({0} - _divide({0}, {1}) * {1})";
    case Op::FloorDivide: return "({0} // {1})";
    case Op::Modulo: return "({0} % {1})";
    case Op::ShiftLeft: return "({0} << {1} % {2})";
    case Op::ShiftRight: return "({0} >> {1} % {2})";
    case Op::And: return "({0} and {1})";
    case Op::Or: return "({0} or {1})";
    case Op::Min: return "_min({0}, {1})";
    case Op::Max: return "_max({0}, {1})";
    case Op::Abs: return "_abs({0})";
    default: return "";
    }
}

/// Of the dictionary `v`.
std::string python_text(const Expr& expr, const PythonNames& names, const Variable& buffer) {
    if (expr->op == Op::Constant && !is_float(expr->type))
        return to_text(expr->value, expr->type == Type::Bool ? Type::U8 : expr->type);
    const std::string_view format = operation_format(expr->op), symbol = info(expr->op).symbol;
    const bool is_argument = expr->op == Op::Load && names.contains(expr->variable) && expr->access.unproved == 0;
    if (is_float(expr->type) || (!is_argument && format.empty() && symbol.empty()))
        throw Diagnostic{python_dimension, buffer.location,
                         fmt::format("a Python module cannot work out '{}' in a dimension of '{}'; name a size instead",
                                     to_text(expr), buffer.name)};
    std::vector<std::string> parts;
    for (const Expr& operand : expr->operands) parts.push_back(python_text(operand, names, buffer));
    if (is_argument) {
        const std::string element = fmt::format("v[\"{}\"]{}", names.at(expr->variable),
                                                join(parts, "", [](const std::string& at) { return "[" + at + "]"; }));
        // NumPy's integers would wrap.
        const std::string_view as = expr->type == Type::Bool ? "bool" : "int";
        return expr->variable->storage == Storage::Size ? element : fmt::format("{}({})", as, element);
    }
    parts.push_back(std::to_string(bits_of(expr->type)));
    parts.resize(3);
    std::string text = format.empty() ? fmt::format("({} {} {})", parts[0], symbol, parts[1])
                                      : fmt::format(fmt::runtime(format), parts[0], parts[1], parts[2]);
    if (expr->type == Type::Bool) return "bool(" + text + ")";
    if (expr->type == Type::I64 && (expr->op != Op::Cast || expr->operands[0]->type != Type::U64)) return text;
    return fmt::format("_wrap({}, {}, {})", text, bits_of(expr->type), is_signed(expr->type) ? "True" : "False");
}

} // namespace

std::vector<std::string> python_axes(const Variable& buffer, const PythonNames& names) {
    std::vector<std::string> axes;
    for (const Expr& length : stored_shape(buffer))
        axes.push_back(fmt::format("_Axis(\"{}\", lambda v: {}, {})", to_text(length),
                                   python_text(length, names, buffer), is_linear(length) ? "True" : "False"));
    return axes;
}

} // namespace kgenc
