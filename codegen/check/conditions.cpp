// Conditions, and the operators that evaluate an operand only sometimes.
#include "codegen/check/expressions.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind array_condition{"array-condition"};

/// An operand with the statements that it needs, which run only if it is chosen.
struct Arm {
    Block block;
    Value value;
};

Arm check_arm(Context& cx, const syntax::Expr& expr) {
    Arm arm;
    arm.block = cx.collect([&] { arm.value = check_expr(cx, expr); });
    return arm;
}

/// `for (d : ndims) if (d == 2)` rules its branch out in two dimensions, as a constant condition would.
Expr decided_by_ranges(Context& cx, const Expr& test) {
    if (!is_comparison(test->op) || !cx.indices.contains(scalar_of(test->operands[0])) ||
        !constant_value(test->operands[1]))
        return test;
    const Range truth = cx.ranges.of(test);
    return truth.low == truth.high ? boolean(truth.low != 0) : test;
}

/// A bool, or an array of them.
Value check_test(Context& cx, const syntax::Expr& expr) {
    Value test;
    const Expr folded = fold_if_constant(cx, [&] {
        test = as_condition(cx, check_expr(cx, expr));
        return test.expr;
    });
    return test.with(decided_by_ranges(cx, folded));
}

/// A ruled-out operand need not be well typed. Where it is, it has its say in the result's type, as in C.
Value choose_constant(Context& cx, const syntax::Expr& chosen, const syntax::Expr& ruled_out, Location location) {
    Value value = check_expr(cx, chosen);
    check_names(cx, ruled_out);
    Value other;
    {
        const Setting quiet(cx.diagnostics, nullptr);
        const Setting errors(cx.errors, cx.errors);
        const bool meets = cx.attempt([&] {
            other = check_arm(cx, ruled_out).value;
            common_extents({value, other}, location);
            with_common_type({value, other}, Narrow::Kept, location, [](Type) { return Value(); });
        });
        if (!meets) return value;
    }
    if (value.literal && other.literal) {
        if (value.open == Open::Real || other.open == Open::Integer) return value;
        return apply_binary(cx, Op::Multiply, value, literal_value({.real = 1, .is_real = true}, location), location);
    }
    const Extents extents = common_extents({value, other}, location);
    return with_common_type({value, other}, Narrow::Kept, location, [&cx, value, extents, location](Type type) {
        Values operands{coerce(cx, value, type), {index(0), extents}};
        broadcast(cx, operands, location);
        return Value{operands[0].expr, extents, location};
    });
}

Value choose(Context& cx, const Value& test, Arm then, Arm otherwise, Type type, Location location) {
    const Extents extents = common_extents({test, then.value, otherwise.value}, location);
    for (Arm* arm : {&then, &otherwise}) {
        const Setting into(cx.block, &arm->block);
        Values operands{coerce(cx, arm->value, type), {index(0), extents}};
        broadcast(cx, operands, location);
        arm->value = operands[0];
    }
    if (test.is_array() || (then.block.empty() && otherwise.block.empty())) {
        const Expr condition = extents.empty() || test.is_array() ? test.expr : evaluated(cx, "chosen", test).expr;
        append(*cx.block, std::move(then.block));
        append(*cx.block, std::move(otherwise.block));
        return {select(condition, then.value.expr, otherwise.value.expr), extents, location};
    }
    const Var result = local("choice", type, extents);
    for (Arm* arm : {&then, &otherwise}) {
        const Setting into(cx.block, &arm->block);
        store(cx, value_of(result, location), arm->value);
    }
    cx.emit(Declare{.variable = result, .zeroed = false});
    cx.emit(If{test.expr, std::move(then.block), std::move(otherwise.block)});
    cx.temporaries.insert(result);
    return value_of(result, location);
}

} // namespace

Expr check_condition(Context& cx, const syntax::Expr& expr) {
    const Value test = check_test(cx, expr);
    if (test.is_array())
        fail(array_condition, expr.location,
             "a condition is one value, not an array; reduce it with any(i : n, ...) or all(i : n, ...)");
    return test.expr;
}

Value check_logical(Context& cx, const syntax::Expr& expr) {
    const Op op = binary_op(expr.text);
    const Value left = check_test(cx, expr.operands[0]);
    if (!left.is_array() && is_constant(left.expr, op == Op::And ? 0 : 1)) {
        check_names(cx, expr.operands[1]);
        return {left.expr, {}, expr.location};
    }
    Arm right;
    right.block = cx.collect([&] { right.value = check_test(cx, expr.operands[1]); });
    if (right.block.empty() || left.is_array() || left.expr->op == Op::Constant) {
        append(*cx.block, std::move(right.block));
        Values operands{left, right.value};
        Extents extents = broadcast(cx, operands, expr.location);
        return {binary(op, operands[0].expr, operands[1].expr), std::move(extents), expr.location};
    }
    const Value test{op == Op::And ? left.expr : negation(left.expr), {}, left.location};
    return choose(cx, test, std::move(right), {{}, {boolean(op == Op::Or)}}, Type::Bool, expr.location);
}

Value check_conditional(Context& cx, const syntax::Expr& expr) {
    const Location location = expr.location;
    const Value test = check_test(cx, expr.operands[0]);
    if (const auto known = constant_value(test.expr); known && !test.is_array())
        return choose_constant(cx, expr.operands[*known != 0 ? 1 : 2], expr.operands[*known != 0 ? 2 : 1], location);
    const Arm then = check_arm(cx, expr.operands[1]), otherwise = check_arm(cx, expr.operands[2]);
    Value result = with_common_type({then.value, otherwise.value}, Narrow::Kept, location,
                                    [&cx, test, then, otherwise, location](Type type) {
                                        return choose(cx, test, then, otherwise, type, location);
                                    });
    result.extents = common_extents({test, result}, location);
    return result;
}

} // namespace kgenc::checker
