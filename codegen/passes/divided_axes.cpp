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
/// Up to this divisor, the split is worth a second copy of the stage.
constexpr int64_t most_tested_turns = 4;

/// The largest small constant that the body divides the axis by; 0 if there is none.
int64_t small_divisor(Statements body, const Var& axis) {
    int64_t most = 0;
    visit_exprs(body, [&](const Expr& expr) {
        if (const int64_t divisor = divisor_of(expr, axis); divisor <= most_turns) most = std::max(most, divisor);
    });
    return most;
}

/// Null unless the length is plainly a multiple of the divisor.
Expr exact_quotient(const Expr& length, int64_t divisor) {
    constexpr int64_t largest_factor = 1024;
    if (const int64_t count = constant_value(length).value_or(0); count > most_turns && count % divisor == 0)
        return index(count / divisor);
    if (length->op != Op::Multiply) return {};
    for (const size_t side : {0, 1}) {
        const Var size = scalar_of(length->operands[side]);
        const int64_t factor = constant_value(length->operands[1 - side]).value_or(0);
        if (size && size->storage == Storage::Size && factor > 0 && factor <= largest_factor && factor % divisor == 0)
            return size * (factor / divisor);
    }
    return {};
}

/// An axis as `block * divisor + part`.
struct Split {
    Var axis, block, part;
    int64_t divisor;
    bool needs_constant_parts = false; ///< only then are its indices sums

    Expr rewritten(const Expr& expr) {
        if (const int64_t by = divisor_of(expr, axis); by != 0 && by % divisor == 0) return block / (by / divisor);
        if (divisor_of(expr, axis, true) == divisor) return load(part);
        if (expr->op == Op::Load || expr->operands.size() != 2) return expr;
        const Expr& sum = expr->operands[0];
        if (sum->op != Op::Add || scalar_of(sum->operands[0]) != axis) return expr;
        const int64_t shift = constant_value(sum->operands[1]).value_or(0);
        if (shift < 1 || shift > most_turns ||
            divisor_of(with_operands(expr, {load(axis), expr->operands[1]}), axis) != divisor)
            return expr;
        needs_constant_parts = true;
        return block + (part + shift) / divisor;
    }
};

bool is_affordable(int64_t turns, Statements body) {
    return turns <= most_turns && turns * cost_of(body) <= costliest_turns;
}

/// `blocks` counts an axis's blocks, or gives null to leave it whole.
void split_axes(Foreach& stage, Callback<Expr(const Axis& axis, int64_t divisor)> blocks) {
    std::vector<Axis> turns;
    bool writes_out = false;
    for (Axis& axis : stage.axes) {
        const int64_t divisor = small_divisor(stage.body, axis.index);
        if (divisor < 2 || !is_affordable(trip_count(turns).value_or(1) * divisor, stage.body)) continue;
        const Expr end = blocks(axis, divisor);
        if (!end || !is_constant(axis.begin, 0)) continue;
        const std::string& name = axis.index->name;
        Split split{axis.index, local(name + "_block", Type::I64), local(name + "_part", Type::I64), divisor};
        rewrite_exprs(stage.body, [&](const Expr& expr) { return split.rewritten(expr); });
        substitute(stage.body, {{axis.index, split.block * divisor + split.part}});
        turns.push_back({split.part, index(0), index(divisor)});
        writes_out |= split.needs_constant_parts;
        axis = {split.block, index(0), end};
    }
    if (!writes_out) return void(stage.body = loop_over(turns, std::move(stage.body)));
    for (const Axis& axis : turns)
        for (Block& turn : turns_of({axis, std::exchange(stage.body, {})})) append(stage.body, std::move(turn));
}

bool can_split(const Foreach& stage) {
    const auto is_long = [](const Stmt& inner) { return is_range(inner) && !trip_count(axes_of(inner)); };
    return !stage.axes.empty() && !contains_stmt(stage.body, is_long) && is_known(stage.axes, indices_of(stage.axes));
}

/// 0 unless the last axis goes over a size, and is worth splitting.
int64_t divisor_of_rows(const Foreach& stage) {
    if (!can_split(stage)) return 0;
    const Axis& row = stage.axes.back();
    const Var size = scalar_of(row.end);
    const int64_t divisor = small_divisor(stage.body, row.index);
    const bool is_suited = size && size->storage == Storage::Size && is_constant(row.begin, 0) && divisor >= 2 &&
                           divisor <= most_tested_turns && is_affordable(divisor, stage.body);
    return is_suited ? divisor : 0;
}

Foreach whole_blocks(Foreach stage, int64_t divisor) {
    const Axis row = stage.axes.back();
    split_axes(stage, [&](const Axis& axis, int64_t) { return axis.index == row.index ? row.end / divisor : Expr(); });
    return stage;
}

/// The points after each row's last whole block.
Foreach ends_of_rows(Foreach stage, int64_t divisor) {
    const Axis row = stage.axes.back();
    const Var part = local(row.index->name + "_part", Type::I64);
    const Expr place = row.end / divisor * divisor + part;
    substitute(stage.body, {{row.index, place}});
    stage.axes.back() = {part, index(0), index(divisor - 1)};
    stage.body = {If{less(place, row.end), std::move(stage.body)}};
    return stage;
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
        if (Foreach& stage = *stmt.as<Foreach>(); can_split(stage))
            split_axes(stage, [](const Axis& axis, int64_t divisor) { return exact_quotient(axis.end, divisor); });
    });
}

Block part_divided_rows(const Foreach& stage) {
    const int64_t divisor = divisor_of_rows(stage);
    if (divisor == 0) return {};
    Block parts = clone({whole_blocks(stage, divisor)});
    parts.emplace_back(If{less(0, stage.axes.back().end % divisor), clone({ends_of_rows(stage, divisor)})});
    return parts;
}

void split_divided_rows(Kernel& kernel) {
    rewrite_stages(kernel.body, [](Foreach stage, Block& out) {
        const int64_t divisor = divisor_of_rows(stage);
        if (divisor == 0) return out.push_back(std::move(stage));
        if (stage.axes.size() == 1) return append(out, part_divided_rows(stage));
        // Other rows are seldom aligned, which costs a GPU more in blocks than in points.
        out.emplace_back(If{equal(stage.axes.back().end % divisor, 0), clone({whole_blocks(stage, divisor)}), {stage}});
    });
}

} // namespace kgenc::ir
