#include "codegen/analysis/effects.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc::ir {
namespace {

/// An operand that costs more is skipped where no lane wants it.
constexpr int64_t cheap_operand = 40;

/// The maths functions that the support has for vectors.
constexpr std::string_view vector_maths[] = {"fabs", "copysign", "fmin", "fmax",  "sqrt",  "rsqrt", "fma",   "floor",
                                             "ceil", "trunc",    "rint", "round", "exp",   "log",   "sin",   "cos",
                                             "exp2", "log2",     "tanh", "cbrt",  "pow",   "expm1", "log1p", "tan",
                                             "atan", "atan2",    "asin", "acos",  "hypot", "sinh",  "cosh",  "erf"};

bool is_real(Type type) { return is_float(type) && !is_half(type); }

std::string_view vector_name_of(const Expr& call) {
    return call->text == "nearbyint" ? "rint" : std::string_view(call->text);
}

} // namespace

bool has_vector_form(const Expr& expr) {
    if (expr->op == Op::Math) return std::ranges::count(vector_maths, vector_name_of(expr)) != 0;
    return !is_division(expr->op) || !is_integer(expr->type) || bytes_of(expr->type) <= 4 ||
           constant_value(expr->operands[1]) > 0;
}

Expr Vectoriser::scalar(const Expr& expr) {
    if (!contains(expr, [](const Expr& part) { return joins_lanes(part) || part->op == Op::Shuffle; })) return expr;
    if (joins_lanes(expr) && expr->text == "any_lane") return any(meet(mask, vector(expr->operands[0])));
    if (joins_lanes(expr)) return at_lane(expr->operands[0], expr->operands[1], true);
    if (expr->op == Op::Shuffle) return scalar(expr->operands[0]);
    std::vector<Expr> operands;
    for (const Expr& part : expr->operands) operands.push_back(scalar(part));
    return with_operands(expr, std::move(operands));
}

Expr Vectoriser::operand(const Expr& expr) {
    if (varies(expr)) return vector(expr);
    if (is_real(expr->type)) return scalar(expr);
    return expr->op == Op::Constant && is_integer(expr->type) ? cast(word(false), expr) : vector(expr);
}

Expr Vectoriser::vector(const Expr& expr) {
    if (!varies(expr)) return splat(scalar(expr));
    const Operands& operands = expr->operands;
    switch (expr->op) {
    case Op::Load: return read(expr);
    case Op::Call: return call_function(expr);
    case Op::Math: return maths(expr);
    case Op::Cast:
    case Op::Bitcast:
    case Op::Saturate: return conversion(expr);
    case Op::Select: return choice(operands[0], operands[1], operands[2]);
    case Op::Check: return checked(expr);
    case Op::Not: return apply(Op::Complement, {vector(operands[0])});
    case Op::And:
    case Op::Or: return logic(expr);
    case Op::Shuffle: {
        const Expr moved = routine("swap", {as(words(false), vector(operands[0])), scalar(operands[1])});
        return as(held(expr->type), moved);
    }
    case Op::Intrinsic: {
        if (expr->text == "each_lane") return vector(operands[0]);
        if (expr->text == "at_edge") return read_edge(expr);
        if (expr->text == "between") return read_between(expr);
        if (expr->text == "slide")
            return as(held(expr->type), routine("slide", {as(words(false), vector(operands[0])),
                                                          as(words(false), vector(operands[1])), scalar(operands[2])}));
        if (expr->type != Type::Void) return portable(expr);
        return routine("transpose", words(false), Type::Void, {reference(vectors.at(operands[0]->variable))});
    }
    default: break;
    }
    if (is_real(operands[0]->type)) return float_operation(expr);
    if (operands[0]->type == Type::Bool)
        return vector(binary(expr->op, cast(Type::I32, operands[0]), cast(Type::I32, operands[1])));
    return expr->type == Type::Bool ? integer_comparison(expr) : integer_operation(expr);
}

Expr Vectoriser::choice(const Expr& condition, const Expr& then, const Expr& otherwise) {
    const Expr* const sides[] = {&then, &otherwise};
    Expr values[2];
    if (!varies(condition)) {
        Block blocks[2];
        const Expr holds = scalar(condition);
        for (int k = 0; k < 2; k++) blocks[k] = collect(mask, [&] { values[k] = vector(*sides[k]); });
        if (blocks[0].empty() && blocks[1].empty()) return select(holds, values[0], values[1]);
        const Expr chosen = declare(*out, "chosen", splat(number(then->type, 0)));
        for (int k = 0; k < 2; k++) blocks[k].emplace_back(Store{chosen, values[k]});
        append_if(*out, holds, std::move(blocks[0]), std::move(blocks[1]));
        return chosen;
    }
    Expr holds = vector(condition);
    for (int k = 0; k < 2; k++) {
        const Expr& side = *sides[k];
        const bool may_skip = !is_harmless(side) || cost_of(Block{Evaluate{side}}) > cheap_operand;
        const bool reads =
            contains(side, [](const Expr& part) { return part->variable && part->variable->rank() > 0; });
        if (!may_skip && !reads && !can_fault(side)) {
            values[k] = vector(side);
            continue;
        }
        holds = name("holds", holds);
        const Expr taken = name("active", meet(mask, k == 0 ? holds : apply(Op::Complement, {holds})));
        Block block = collect(taken, [&] { values[k] = vector(side); });
        if (may_skip) {
            const Expr chosen = declare(*out, "chosen", splat(number(side->type, 0)));
            block.emplace_back(Store{chosen, values[k]});
            values[k] = chosen;
        }
        append_if(*out, may_skip ? any(taken) : boolean(true), std::move(block));
    }
    if (then->type == Type::Bool && is_constant(otherwise, 0)) return meet(holds, values[0]);
    if (then->type == Type::Bool && is_constant(then, 1)) return apply(Op::BitOr, {holds, values[1]});
    return blend(holds, values[0], values[1]);
}

Expr Vectoriser::logic(const Expr& expr) {
    const Expr &left = expr->operands[0], &right = expr->operands[1];
    return expr->op == Op::And ? choice(left, right, boolean(false)) : choice(left, boolean(true), right);
}

Expr Vectoriser::checked(const Expr& expr) {
    Expr holds = name("in_range", vector(expr->operands[0]));
    out->emplace_back(Evaluate{with_operands(expr, {negation(any(meet(mask, apply(Op::Complement, {holds}))))})});
    return holds;
}

/// An F32 comparison answers only in the low half of an 8-byte lane.
Expr Vectoriser::float_mask(const Expr& comparison) const {
    return comparison->type == words(true) ? comparison : as(words(true), wrap(Type::I32, comparison));
}

Expr Vectoriser::float_operation(const Expr& expr) {
    const Expr& first = expr->operands[0];
    const Expr infinity = constant(first->type, from_double(INFINITY, first->type));
    switch (expr->op) {
    case Op::Negate: return apply(Op::Negate, {vector(first)});
    case Op::Abs: return routine("fabs", {vector(first)});
    case Op::Min:
    case Op::Max: return routine(info(expr->op).name, {vector(first), vector(expr->operands[1])});
    case Op::IsNan: {
        const Expr value = vector(first);
        return float_mask(routine("isnan", value->type, compare(Op::Equal, value, value)->type, {value}));
    }
    case Op::IsInf: return vector(equal(unary(Op::Abs, first), infinity));
    case Op::IsFinite: return vector(less(unary(Op::Abs, first), infinity));
    default: break;
    }
    if (expr->precise && expr->op >= Op::Add && expr->op <= Op::Multiply)
        return routine(info(expr->op).name, {vector(first), vector(expr->operands[1])});
    const Expr left = operand(first), right = operand(expr->operands[1]);
    return is_comparison(expr->op) ? float_mask(compare(expr->op, left, right)) : apply(expr->op, {left, right});
}

Expr Vectoriser::maths(const Expr& expr) {
    if (!has_vector_form(expr)) return lane_by_lane(expr);
    if (expr->text == "pow" && same(expr->operands[1], number(expr->type, 2))) {
        const Expr base = name("base", vector(expr->operands[0]));
        return apply(Op::Multiply, {base, base});
    }
    std::vector<Expr> arguments;
    for (const Expr& argument : expr->operands) arguments.push_back(vector(argument));
    return routine(vector_name_of(expr), std::move(arguments));
}

} // namespace kgenc::ir
