#include "codegen/passes/divided_axes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/unroll.hpp"

#include <utility>

namespace kgenc::ir {
namespace {

constexpr int64_t most_turns = 16, costliest_turns = 1024;

/// The same as `divisor_of`, if it is small; else 0.
int64_t small_divisor(const Expr& expr, const Var& axis, bool remainder) {
    const int64_t divisor = divisor_of(expr, axis, remainder);
    return divisor <= most_turns ? divisor : 0;
}

/// Null unless the length is a size times a multiple of the divisor.
Expr exact_quotient(const Expr& length, int64_t divisor) {
    if (length->op != Op::Multiply) return {};
    for (const size_t side : {0, 1}) {
        const Var size = scalar_of(length->operands[side]);
        const int64_t factor = constant_value(length->operands[1 - side]).value_or(0);
        if (size && size->storage == Storage::Size && factor > 0 && factor <= most_turns && factor % divisor == 0)
            return size * (factor / divisor);
    }
    return {};
}

/// For `(axis + c) / divisor`, how far beyond `axis / divisor` it is when the remainder is `part`; else null.
Expr shifted_quotient(const Expr& expr, const Var& axis, int64_t divisor, const Var& part) {
    if (expr->op == Op::Load || expr->operands.size() != 2) return {};
    const Expr& sum = expr->operands[0];
    if (sum->op != Op::Add || scalar_of(sum->operands[0]) != axis) return {};
    const int64_t shift = constant_value(sum->operands[1]).value_or(0);
    if (shift < 1 || shift > most_turns ||
        small_divisor(with_operands(expr, {load(axis), expr->operands[1]}), axis, false) != divisor)
        return {};
    return (part + shift) / divisor;
}

void split_axes(Foreach& stage) {
    std::vector<Axis> turns;
    bool writes_out = false;
    for (Axis& axis : stage.axes) {
        int64_t divisor = 0;
        visit_exprs(stage.body,
                    [&](const Expr& expr) { divisor = std::max(divisor, small_divisor(expr, axis.index, false)); });
        const int64_t all_turns = trip_count(turns).value_or(1) * divisor;
        if (divisor < 2 || all_turns > most_turns || all_turns * cost_of(stage.body) > costliest_turns) continue;
        const Expr end = exact_quotient(axis.end, divisor);
        if (!end || !is_constant(axis.begin, 0)) continue;
        const Var outer = local(axis.index->name + "_block", Type::I64);
        const Var& inner =
            turns.emplace_back(Axis{local(axis.index->name + "_part", Type::I64), index(0), index(divisor)}).index;
        rewrite_exprs(stage.body, [&](const Expr& expr) {
            if (small_divisor(expr, axis.index, false) == divisor) return load(outer);
            if (const Expr ahead = shifted_quotient(expr, axis.index, divisor, inner)) {
                writes_out = true;
                return outer + ahead;
            }
            return small_divisor(expr, axis.index, true) == divisor ? load(inner) : expr;
        });
        substitute(stage.body, {{axis.index, outer * divisor + inner}});
        axis = {outer, index(0), end};
    }
    if (!writes_out) return void(stage.body = loop_over(turns, std::move(stage.body)));
    // Only with a constant for each remainder are the shifted quotients sums.
    for (const Axis& axis : turns)
        for (Block& turn : turns_of({axis, std::exchange(stage.body, {})})) append(stage.body, std::move(turn));
}

} // namespace

int64_t divisor_of(const Expr& expr, const Var& axis, bool remainder) {
    constexpr int64_t most_places = 30;
    if (expr->op == Op::Load || expr->operands.size() != 2 || scalar_of(expr->operands[0]) != axis) return 0;
    const int64_t by = constant_value(expr->operands[1]).value_or(0);
    if (by < 1 || by > 1 << most_places) return 0;
    switch (expr->op) {
    case Op::Divide:
    case Op::FloorDivide: return remainder ? 0 : by;
    case Op::ShiftRight: return remainder || by > most_places ? 0 : int64_t{1} << by;
    case Op::Remainder:
    case Op::Modulo: return remainder ? by : 0;
    case Op::BitAnd: return remainder && (by & (by + 1)) == 0 ? by + 1 : 0;
    default: return 0;
    }
}

void split_divided_axes(Kernel& kernel) {
    for_each_stage(kernel.body, [](Stmt& stmt) {
        Foreach& stage = *stmt.as<Foreach>();
        const bool has_long_ranges =
            contains_stmt(stage.body, [](const Stmt& inner) { return is_range(inner) && !trip_count(axes_of(inner)); });
        if (!has_long_ranges && is_known(stage.axes, indices_of(stage.axes))) split_axes(stage);
    });
}

} // namespace kgenc::ir
