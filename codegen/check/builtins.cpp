// The built-in functions and constants, apart from reductions and C's maths.
#include "codegen/check/statements.hpp"
#include "codegen/ir/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind builtin_argument{"builtin-argument"};

constexpr Op binary_builtins[] = {Op::Min, Op::Max, Op::FloorDivide, Op::Modulo, Op::RoundShift};
constexpr std::string_view type_properties[] = {"lowest", "highest", "epsilon", "sizeof"};
constexpr std::string_view other_builtins[] = {"abs",     "clamp",    "popcount", "clz",
                                               "bitcast", "saturate", "frexp",    "modf"};

const std::set<std::string, std::less<>>& function_names() {
    static const auto names = [] {
        const std::vector<std::string> maths = maths_names();
        std::set<std::string, std::less<>> all(maths.begin(), maths.end());
        for (const Op op : binary_builtins) all.emplace(info(op).name);
        for (const std::string_view name : type_properties) all.emplace(name);
        for (const std::string_view name : other_builtins) all.emplace(name);
        return all;
    }();
    return names;
}

/// A value stands for its type, which is how a generic function names that. It is not evaluated.
Shape shape_argument(Context& cx, const syntax::Expr& expr) {
    if (expr.kind == syntax::Expr::Kind::Name) {
        const Symbol* symbol = find_symbol(cx, expr.text, expr.focus);
        if (symbol != nullptr && symbol->variable) return {symbol->variable->type, symbol->variable->extents};
        if (symbol == nullptr || symbol->kind != Symbol::Kind::Value) return {resolve_type(cx, expr)};
    }
    Value value;
    cx.collect([&] { value = check_expr(cx, expr); });
    return {deduce_type({value}, expr.location), value.extents};
}

int64_t size_in_bytes(const Shape& shape) {
    int64_t bytes = bytes_of(shape.type);
    for (const int64_t extent : shape.extents) bytes *= extent;
    return bytes;
}

/// Only a name, so that `saturate(x + 1, u8)` is refused.
Type type_argument(Context& cx, const syntax::Expr& expr) {
    return expr.kind == syntax::Expr::Kind::Name ? shape_argument(cx, expr).type : resolve_type(cx, expr);
}

Value type_property(std::string_view name, Type type, Location location) {
    if (name != "epsilon") return {constant(type, name == "lowest" ? lowest(type) : highest(type)), {}, location};
    if (!is_float(type))
        fail(builtin_argument, location, fmt::format("'epsilon' takes a float type, not {}", name_of(type)));
    const Scalar next{from_integer(1, type).bits + 1};
    return {constant(type, from_double(to_double(next, type) - 1, type)), {}, location};
}

Value reinterpret(Context& cx, Type type, const Value& argument) {
    const Value value = flatten(cx, argument);
    Type wanted = bytes_of(type) == 8 ? Type::F64 : bytes_of(type) == 2 ? Type::F16 : Type::F32;
    if (value.open == Open::Integer) wanted = integer_type(bytes_of(type), value.literal && value.literal->integer < 0);
    const Value typed = settle(cx, value, wanted);
    if (bytes_of(typed.type()) != bytes_of(type))
        fail(builtin_argument, argument.location,
             fmt::format("'bitcast' keeps the size, but {} has {} bits and {} has {}", name_of(typed.type()),
                         bits_of(typed.type()), name_of(type), bits_of(type)));
    const bool same_bits = typed.type() == type || typed.type() == Type::Bool || type == Type::Bool;
    return typed.with(same_bits ? cast(type, typed.expr) : bitcast(type, typed.expr));
}

Value saturate(Context& cx, Type type, const Value& argument) {
    if (type == Type::Bool) fail(builtin_argument, argument.location, "'saturate' takes a number type, not bool");
    const Value value = flatten(cx, argument);
    const Value typed = value.literal ? value.with(widest_constant(*value.literal))
                                      : settle(cx, value, is_float(type) ? type : Type::I32);
    if (is_integer(type)) return typed.with(make({.op = Op::Saturate, .type = type, .operands = {typed.expr}}));
    const Type wide = typed.type() == Type::F64 ? Type::F64 : computing_type(type);
    const Expr least = cast(wide, constant(type, lowest(type))), most = cast(wide, constant(type, highest(type)));
    return typed.with(cast(type, binary(Op::Min, binary(Op::Max, cast(wide, typed.expr), least), most)));
}

Value count_bits(Context& cx, const std::string& name, const Value& argument) {
    const Value typed = settle(cx, argument);
    if (!is_integer(typed.type()))
        fail(builtin_argument, argument.location,
             fmt::format("'{}' takes an integer, not {}", name, name_of(typed.type())));
    return typed.with(unary(name == "clz" ? Op::LeadingZeros : Op::Popcount, typed.expr));
}

Value clamp(Context& cx, const Values& arguments, Location location) {
    const auto is_integer_literal = [](const Value& value) { return value.literal && value.open == Open::Integer; };
    if (std::all_of(arguments.begin(), arguments.end(), is_integer_literal))
        return apply_binary(cx, Op::Min, apply_binary(cx, Op::Max, arguments[0], arguments[1], location), arguments[2],
                            location);
    return apply(cx, arguments, Narrow::Kept, location, [](const Values& typed) {
        const Type type = typed[0].type(), wide = is_integer(type) ? type : computing_type(type);
        const Expr raised = binary(Op::Max, cast(wide, typed[0].expr), cast(wide, typed[1].expr));
        return cast(type, binary(Op::Min, raised, cast(wide, typed[2].expr)));
    });
}

} // namespace

std::vector<std::string> builtin_names() {
    std::vector<std::string> names(function_names().begin(), function_names().end());
    names.insert(names.end(), {"sum", "any", "all", "argmin", "argmax", "fold", "true", "false", "pi", "inf", "nan"});
    return names;
}

bool is_builtin_function(std::string_view name) { return function_names().contains(name); }

bool builtin_writes(std::string_view name) { return name == "frexp" || name == "modf"; }

std::optional<Value> builtin_constant(std::string_view name, Location location) {
    if (name == "true" || name == "false") return Value{boolean(name == "true"), {}, location};
    if (name != "pi" && name != "inf" && name != "nan") return {};
    const double value = name == "pi" ? std::numbers::pi : name == "inf" ? INFINITY : NAN;
    return literal_value({.real = value, .is_real = true}, location);
}

Value check_builtin(Context& cx, const std::string& name, const syntax::Expr& call) {
    const std::vector<syntax::Expr>& operands = call.operands;
    if (std::find(std::begin(type_properties), std::end(type_properties), name) != std::end(type_properties)) {
        expect_arguments(name, 1, operands.size(), call.location);
        if (name == "sizeof")
            return literal_value({.integer = size_in_bytes(shape_argument(cx, operands[0]))}, call.location);
        return type_property(name, type_argument(cx, operands[0]), call.location);
    }
    if (name == "bitcast" || name == "saturate") {
        expect_arguments(name, 2, operands.size(), call.location);
        const Type type = type_argument(cx, operands[0]);
        return (name == "bitcast" ? reinterpret : saturate)(cx, type, check_expr(cx, operands[1]));
    }
    if (builtin_writes(name)) {
        expect_arguments(name, 2, operands.size(), call.location);
        const auto [result, second] = split_float(cx, name, check_expr(cx, operands[0]));
        assign(cx, writable_place(cx, operands[1]), second);
        return result;
    }
    Values arguments;
    for (const syntax::Expr& operand : operands) arguments.push_back(check_expr(cx, operand));
    return apply_builtin(cx, name, arguments, call.location);
}

Value apply_builtin(Context& cx, const std::string& name, const Values& arguments, Location location) {
    const auto on_items = [&](const Values& items) { return apply_builtin(cx, name, items, location); };
    if (auto list = apply_to_items(arguments, location, on_items)) return *list;
    for (const Op op : binary_builtins) {
        if (info(op).name != name) continue;
        expect_arguments(name, 2, arguments.size(), location);
        return apply_binary(cx, op, arguments[0], arguments[1], location);
    }
    if (name == "clamp") {
        expect_arguments(name, 3, arguments.size(), location);
        return clamp(cx, arguments, location);
    }
    if (name == "abs" || name == "popcount" || name == "clz") {
        expect_arguments(name, 1, arguments.size(), location);
        return name == "abs" ? apply_unary(cx, Op::Abs, arguments[0], location) : count_bits(cx, name, arguments[0]);
    }
    return apply_maths(cx, name, arguments, location);
}

} // namespace kgenc::checker
