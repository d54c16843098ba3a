// The values that index arithmetic can take, which decide whether it becomes an i32 without being asked.
#include "codegen/check/context.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

std::optional<Interval> combine_intervals(Op op, Interval a, Interval b) {
    const auto product = [](Interval x, Interval y) {
        const auto [least, most] =
            std::minmax({x.least * y.least, x.least * y.most, x.most * y.least, x.most * y.most});
        return Interval{least, most};
    };
    const Interval shrunk{std::min(a.least, Wide{0}), std::max(a.most, Wide{0})};
    switch (op) {
    case Op::Add: return Interval{a.least + b.least, a.most + b.most};
    case Op::Subtract: return Interval{a.least - b.most, a.most - b.least};
    case Op::Multiply: return product(a, b);
    case Op::Min: return Interval{std::min(a.least, b.least), std::min(a.most, b.most)};
    case Op::Max: return Interval{std::max(a.least, b.least), std::max(a.most, b.most)};
    case Op::Select: return Interval{std::min(a.least, b.least), std::max(a.most, b.most)};
    case Op::Divide:
    case Op::FloorDivide: return b.least >= 0 ? shrunk : product(a, {-1, 1});
    case Op::Remainder:
    case Op::ShiftRight: return shrunk;
    case Op::Modulo: return Interval{std::min(b.least, Wide{0}), std::max(b.most, Wide{0})};
    case Op::ShiftLeft:
        if (b.least < 0 || b.most > 62) return {};
        return product(a, {1, Wide{1} << static_cast<int>(b.most)});
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor:
        if (a.least < 0 || b.least < 0) return {};
        return Interval{0, a.most + b.most};
    default: return {};
    }
}

std::optional<Interval> derive(const Context& cx, const Expr& expr) {
    const std::vector<Expr>& operands = expr->operands;
    if (const auto value = constant_value(expr)) return Interval{*value, *value};
    if (expr->op == Op::Load) {
        const auto found = cx.index_ranges.find(expr->variable);
        return found == cx.index_ranges.end() ? std::nullopt : std::optional(found->second);
    }
    if (expr->op == Op::Cast && !is_float(operands[0]->type)) return interval_of(cx, operands[0]);
    if (expr->type != Type::I64 || expr->op == Op::Call) return {};
    if (expr->op == Op::Negate || expr->op == Op::Abs)
        return combine_intervals(Op::Multiply, interval_of(cx, operands[0]), {-1, expr->op == Op::Abs ? 1 : -1});
    if (operands.size() < 2) return {};
    return combine_intervals(expr->op, interval_of(cx, operands[operands.size() - 2]),
                             interval_of(cx, operands.back()));
}

} // namespace

Interval interval_of(Type type) {
    if (type == Type::Bool) return {0, 1};
    const Wide count = Wide{1} << bits_of(type);
    return is_signed(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval interval_of(const Context& cx, const Expr& expr) {
    const Interval whole = interval_of(expr->type);
    const auto derived = derive(cx, expr);
    return derived && derived->least >= whole.least && derived->most <= whole.most ? *derived : whole;
}

} // namespace kgenc::checker
