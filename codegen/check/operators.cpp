// Operators, which apply to scalars and to arrays element by element.
#include "codegen/check/expressions.hpp"
#include "codegen/ir/arithmetic.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind needs_integers{"needs-integers"};

bool is_shift(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight || op == Op::RoundShift; }
bool is_bitwise(Op op) { return op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor; }
bool is_integer_literal(const Value& value) { return value.literal && value.open == Open::Integer; }
bool has_type(const Value& value, Type type) { return value.expr && value.type() == type; }

void expect_integer(Op op, const Value& operand) {
    if (operand.open != Open::Real && !(operand.expr && is_float(operand.type()))) return;
    fail(needs_integers, operand.location,
         fmt::format("'{}' takes integers, not {}{}", info(op).symbol.empty() ? info(op).name : info(op).symbol,
                     operand.expr ? name_of(operand.type()) : "a real",
                     op == Op::BitXor ? "; pow(x, y) raises to a power" : ""));
}

/// Takes the sign of the divisor.
Expr float_modulo(Context& cx, const Value& dividend, const Value& divisor, Location location) {
    const Expr b = evaluated(cx, "divisor", divisor).expr;
    const Value remainder{math("fmod", {dividend.expr, b}), common_extents({dividend, divisor}, location)};
    const Expr r = evaluated(cx, "remainder", remainder).expr;
    return select(both(unequal(r, 0), unequal(cast(Type::I32, less(r, 0)), cast(Type::I32, less(b, 0)))),
                  binary(Op::Add, r, b), r);
}

Expr arithmetic(Context& cx, Op op, const Values& operands, Location location) {
    const Expr &a = operands[0].expr, &b = operands[1].expr;
    if (op == Op::Min || op == Op::Max) return combined(op == Op::Min ? Combine::Min : Combine::Max, a, b);
    if (is_float(a->type)) {
        if (op == Op::Remainder) return math("fmod", {a, b});
        if (op == Op::FloorDivide) return math("floor", {binary(Op::Divide, a, b, location)});
        if (op == Op::Modulo) return float_modulo(cx, operands[0], operands[1], location);
    }
    return binary(op, a, b, location);
}

Value shift(Context& cx, Op op, const Value& left, const Value& right, Location location) {
    const Value& decider = left.open == Open::No || right.open != Open::No ? left : right;
    return with_common_type({decider}, Narrow::Widens, location, [&cx, op, left, right, location](Type type) {
        Values operands{coerce(cx, left, type), convert_as_written(cx, right, type)};
        Extents extents = broadcast(cx, operands, location);
        return Value{binary(op, operands[0].expr, operands[1].expr, location), std::move(extents), location};
    });
}

Value fold_reals(Context& cx, Values operands, Location location, const Builder& build) {
    Location truncated;
    for (Value& operand : operands) {
        if (operand.literal->truncated.file != nullptr) truncated = operand.literal->truncated;
        operand = coerce(cx, operand, Type::F64);
    }
    const Expr folded = build(operands);
    if (folded->type != Type::F64 || folded->op != Op::Constant) return {folded, {}, location};
    return literal_value({.real = to_double(folded->value, Type::F64), .is_real = true, .truncated = truncated},
                         location);
}

} // namespace

Op binary_op(std::string_view symbol) {
    for (int op = static_cast<int>(Op::Add); op <= static_cast<int>(Op::GreaterEqual); op++)
        if (info(static_cast<Op>(op)).symbol == symbol) return static_cast<Op>(op);
    throw std::logic_error("no such operator");
}

std::optional<Value> apply_to_items(const Values& operands, Location location,
                                    Callback<Value(const Values&)> operation) {
    const auto is_list = [](const Value& value) { return value.is_list(); };
    const auto repeatable = [](const Value& value) { return value.is_list() || value.literal; };
    if (std::none_of(operands.begin(), operands.end(), is_list) ||
        !std::all_of(operands.begin(), operands.end(), repeatable))
        return {};
    Values results(common_extents(operands, location)[0]);
    for (size_t k = 0; k < results.size(); k++) {
        Values items;
        for (const Value& operand : operands) items.push_back(operand.is_list() ? operand.items[k] : operand);
        results[k] = operation(items);
    }
    return make_list(std::move(results), location);
}

Value apply(Context& cx, const Values& operands, Narrow narrow, Location location, const Builder& build) {
    if (std::all_of(operands.begin(), operands.end(), [](const Value& value) { return value.literal.has_value(); }))
        return fold_reals(cx, operands, location, build);
    return with_common_type(operands, narrow, location, [&cx, operands, location, build](Type type) {
        Values typed;
        for (const Value& operand : operands) typed.push_back(coerce(cx, operand, type));
        Extents extents = broadcast(cx, typed, location);
        return Value{build(typed), std::move(extents), location};
    });
}

Value apply_unary(Context& cx, Op op, const Value& operand, Location location) {
    const auto on_item = [&](const Values& item) { return apply_unary(cx, op, item[0], location); };
    if (auto list = apply_to_items({operand}, location, on_item)) return *list;
    if (op == Op::Not) return {unary(op, as_condition(cx, operand).expr), operand.extents, location};
    if (op == Op::Complement) expect_integer(op, operand);
    if (is_integer_literal(operand)) return fold_integers(op, *operand.literal, {}, location);
    return apply(cx, {operand}, Narrow::Widens, location, [op](const Values& typed) {
        return op == Op::Abs && is_unsigned(typed[0].type()) ? typed[0].expr : unary(op, typed[0].expr);
    });
}

Value apply_binary(Context& cx, Op op, const Value& left, const Value& right, Location location) {
    const auto on_items = [&](const Values& items) { return apply_binary(cx, op, items[0], items[1], location); };
    if (auto list = apply_to_items({left, right}, location, on_items)) return *list;
    if (is_integer_literal(left) && is_integer_literal(right))
        return fold_integers(op, *left.literal, *right.literal, location);
    if (is_shift(op) || is_bitwise(op)) {
        const Value a = flatten(cx, left), b = flatten(cx, right);
        expect_integer(op, a);
        expect_integer(op, b);
        if (is_shift(op)) return shift(cx, op, a, b, location);
        if (left.is_list() || right.is_list()) return apply_binary(cx, op, a, b, location);
    }
    const Narrow narrow = op == Op::Min || op == Op::Max ? Narrow::Kept : Narrow::Widens;
    Value result = apply(cx, {left, right}, narrow, location,
                         [&cx, op, location](const Values& typed) { return arithmetic(cx, op, typed, location); });
    if (is_comparison(op)) return settle(cx, result);
    // So that `found |= x > 0` needs no conversion.
    if (is_bitwise(op) && has_type(left, Type::Bool) && has_type(right, Type::Bool)) return as_condition(cx, result);
    return result;
}

} // namespace kgenc::checker
