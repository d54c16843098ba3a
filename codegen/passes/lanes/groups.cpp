// Reads whose lanes fall into groups of a size that may be known only at launch, as with `x(i / s)`, `x(i % c)` and
// `x(s * i)`.
#include "codegen/passes/lanes/vectoriser.hpp"

namespace kgenc::ir {
namespace {

Expr plus(const Expr& a, const Expr& b) { return binary(Op::Add, a, b); }
Expr times(const Expr& a, const Expr& b) { return is_constant(a, 0) ? a : binary(Op::Multiply, a, b); }

} // namespace

Vectoriser::Grouped Vectoriser::Grouped::scaled(const Expr& factor) const {
    return {times(base, factor), times(step, factor), times(jump, factor)};
}

std::optional<Vectoriser::Grouped> Vectoriser::grouped_quotient(const Expr& expr, Groups& groups) {
    const int64_t known = constant_value(expr->operands[1]).value_or(-1);
    const bool is_shift = expr->op == Op::ShiftRight && known >= 0 && known < 16;
    const bool is_mask = expr->op == Op::BitAnd && known > 0 && known < 1 << 16 && (known & (known + 1)) == 0;
    if ((!is_division(expr->op) && !is_shift && !is_mask) || varies(expr->operands[1]) || expr->type == Type::U64)
        return {};
    const Form dividend = form_of(expr->operands[0]);
    const Expr size = is_shift  ? index(int64_t{1} << known)
                      : is_mask ? index(known + 1)
                                : cast(Type::I64, scalar(expr->operands[1]));
    if (dividend.rest || dividend.stride != 1 ||
        (groups.size && (!same(groups.size, size) || !same(groups.first, dividend.base))))
        return {};
    groups = {dividend.base, size,
              both(ranges.of(expr->operands[0]).low >= 0 ? boolean(true) : at_least(dividend.base, 0),
                   expr->exact && ranges.of(expr->operands[1]).low >= 0 ? boolean(true) : less(0, size))};
    if (is_shift || expr->op == Op::Divide || expr->op == Op::FloorDivide)
        return Grouped{dividend.base / size, index(0), index(1)};
    return Grouped{dividend.base % size, index(1), 0 - size};
}

std::optional<Vectoriser::Grouped> Vectoriser::grouped(const Expr& expr, Groups& groups) {
    if (!varies(expr)) return Grouped{cast(Type::I64, scalar(expr)), index(0), index(0)};
    const std::vector<Expr>& operands = expr->operands;
    const auto sum = [](const std::optional<Grouped>& a, const std::optional<Grouped>& b) -> std::optional<Grouped> {
        if (!a || !b) return {};
        return Grouped{plus(a->base, b->base), plus(a->step, b->step), plus(a->jump, b->jump)};
    };
    if (const Var variable = scalar_of(expr)) {
        if (variable != setting.lane && !forms.contains(variable)) return {};
        const Form form = form_of(expr);
        const Grouped linear{form.base, index(form.stride), index(0)};
        return form.rest ? sum(linear, grouped(form.rest, groups)) : linear;
    }
    if (expr->op == Op::Cast && is_integer(operands[0]->type) && ranges.of(operands[0]).fits(expr->type))
        return grouped(operands[0], groups);
    if (expr->op == Op::Load || operands.size() != 2) return {};
    if (expr->op != Op::Add && expr->op != Op::Subtract && expr->op != Op::Multiply)
        return grouped_quotient(expr, groups);
    if (expr->type != Type::I64 && !ranges.is_exact(expr)) return {};
    const auto left = grouped(operands[0], groups), right = left ? grouped(operands[1], groups) : std::nullopt;
    if (!left || !right) return {};
    if (expr->op != Op::Multiply) return sum(left, expr->op == Op::Add ? right : right->scaled(index(-1)));
    if (varies(operands[0]) && varies(operands[1])) return {};
    return varies(operands[0]) ? left->scaled(right->base) : right->scaled(left->base);
}

/// Null for any other read. Elements between the lanes' own are read too, so no other thread may be writing them.
Expr Vectoriser::read_groups(const Expr& access) {
    if (mask || setting.changing.contains(access->variable) || access->contents.call) return {};
    Groups groups;
    auto place = grouped(access->operands[0], groups);
    if (!place) return {};
    if (!groups.size) {
        if (constant_value(place->step)) return {};
        groups = {index(0), index(1), boolean(true)};
        std::swap(place->step, place->jump);
    }
    if (!is_constant(place->step, 0) && !is_constant(place->step, 1)) return {};
    const Type type = packed(access->type);
    const Expr value = routine("load_groups", type, type,
                               {address_of(access, place->base), groups.first % groups.size, groups.size,
                                boolean(is_constant(place->step, 1)), place->jump});
    return either_way(groups.is_valid, value, [&] { return pack(access->type, lane_by_lane(access)); });
}

} // namespace kgenc::ir
