// C's maths functions. Those that the IR lacks are written in terms of those that it has.
#include "codegen/check/expressions.hpp"

namespace kgenc::checker {
namespace {

struct Alias {
    std::string_view name, function;
    bool gives_integer = false;
};
constexpr Alias aliases[] = {
    {"nearbyint", "rint"},     {"scalbn", "ldexp"},        {"scalbln", "ldexp"},    {"nexttoward", "nextafter"},
    {"lround", "round", true}, {"llround", "round", true}, {"lrint", "rint", true}, {"llrint", "rint", true},
};
constexpr std::string_view predicates[] = {"isnan", "isinf", "isfinite", "isnormal", "signbit"};

Expr predicate(Context& cx, std::string_view name, const Value& argument) {
    const Expr& x = argument.expr;
    if (name == "signbit") return less(bitcast(integer_type(bytes_of(x->type), true), x), 0);
    if (name != "isnormal") return unary(name == "isnan" ? Op::IsNan : name == "isinf" ? Op::IsInf : Op::IsFinite, x);
    const Expr size = evaluated(cx, "magnitude", argument.with(unary(Op::Abs, x))).expr;
    const Expr least_normal = constant(x->type, {uint64_t{1} << (x->type == Type::F32 ? 23U : 52U)});
    return both(unary(Op::IsFinite, size), at_least(size, least_normal));
}

Value scale_by_power(Context& cx, const Value& number, const Value& exponent, Location location) {
    Value power = flatten(cx, exponent);
    if (power.open == Open::No && is_integer(power.type()) && !converts_implicitly(cx, power.expr, Type::I32))
        power.expr = make({.op = Op::Saturate, .type = Type::I32, .operands = {power.expr}});
    power = convert_implicitly(cx, power, Type::I32);
    const auto build = [&cx, power, location](const Value& typed) {
        Values operands{typed, power};
        Extents extents = broadcast(cx, operands, location);
        return Value{math("ldexp", {operands[0].expr, operands[1].expr}), std::move(extents), location};
    };
    const Values real = {as_real(cx, number)};
    if (exponent.literal)
        return apply(cx, real, Narrow::Widens, location, [build](const Values& typed) { return build(typed[0]).expr; });
    Value result = with_common_type(real, Narrow::Widens, location,
                                    [&cx, real, build](Type type) { return build(coerce(cx, real[0], type)); });
    result.extents = common_extents({result, power}, location);
    return result;
}

} // namespace

std::vector<std::string> maths_names() {
    std::vector<std::string> names(std::begin(predicates), std::end(predicates));
    for (const MathFunction& function : math_functions()) names.emplace_back(function.name);
    for (const Alias& alias : aliases) names.emplace_back(alias.name);
    return names;
}

Value as_real(Context& cx, const Value& argument) {
    Value value = flatten(cx, argument);
    if (value.open == Open::Real || (value.expr && is_float(value.type()))) return value;
    if (const auto& integer = value.literal)
        return literal_value(
            {.real = static_cast<double>(integer->integer), .is_real = true, .truncated = integer->truncated},
            value.location);
    return open_value(Open::Real, value.extents, value.location,
                      [&cx, value](Type type) { return coerce(cx, value, type); });
}

Value apply_maths(Context& cx, const std::string& name, Values arguments, Location location) {
    Alias called{name, name};
    for (const Alias& alias : aliases)
        if (alias.name == name) called = alias;
    const MathFunction* function = find_math_function(called.function);
    expect_arguments(name, function != nullptr ? function->arity : 1, arguments.size(), location);
    if (called.function == "ldexp") return scale_by_power(cx, arguments[0], arguments[1], location);
    for (Value& argument : arguments) argument = as_real(cx, argument);
    const Value result = apply(cx, arguments, Narrow::Widens, location,
                               [&cx, name, function, to_integer = called.gives_integer](const Values& typed) {
                                   if (function == nullptr) return predicate(cx, name, typed[0]);
                                   std::vector<Expr> operands;
                                   for (const Value& operand : typed) operands.push_back(operand.expr);
                                   const Expr value = math(function->name, std::move(operands));
                                   return to_integer ? cast(Type::I64, value) : value;
                               });
    const bool gives_float = function != nullptr && !called.gives_integer && name != "ilogb";
    return gives_float ? result : settle(cx, result);
}

std::pair<Value, Value> split_float(Context& cx, std::string_view name, const Value& argument) {
    const Value typed = settle(cx, argument);
    const Value value = copy_of(cx, "whole", coerce(cx, typed, typed.type() == Type::F64 ? Type::F64 : Type::F32));
    const Expr &x = value.expr, zero = number(x->type, 0);
    if (name == "modf") {
        const Expr integral = math("trunc", {x});
        const Expr fraction = select(unary(Op::IsInf, x), zero, binary(Op::Subtract, x, integral));
        return {value.with(math("copysign", {fraction, x})), value.with(integral)};
    }
    const Expr ordinary = both(unary(Op::IsFinite, x), unequal(x, zero));
    const Value exponent =
        copy_of(cx, "exponent", value.with(select(ordinary, math("ilogb", {x}) + 1, number(Type::I32, 0))));
    return {value.with(math("ldexp", {x, unary(Op::Negate, exponent.expr)})), exponent};
}

} // namespace kgenc::checker
