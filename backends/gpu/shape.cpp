#include "backends/gpu/shape.hpp"

#include "backends/gpu/kept_rows.hpp"
#include "backends/gpu/launch.hpp"
#include "backends/gpu/own_rows.hpp"
#include "backends/gpu/row_prefixes.hpp"
#include "backends/gpu/transposes.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/pack_records.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/shared_columns.hpp"
#include "codegen/passes/short_axes.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Constant ranges up to these lengths stay with one thread: along a point's own row, any other, and one that memory
/// does not run along.
constexpr int64_t short_row = 8, short_range = 32, short_column = 256;

bool is_within(std::span<const Axis> axes, int64_t length) { return trip_count(axes).value_or(largest_size) <= length; }

/// Moves into the body the axes that cannot be counted out in advance, and short ones at the end.
void shape_range(Stmt& stmt, const VarSet& changing) {
    const std::span<const Axis> axes = axes_of(stmt);
    size_t count = 1;
    while (count < axes.size() && is_invariant(axes[count].begin, changing) && is_invariant(axes[count].end, changing))
        count++;
    while (count > 1 && is_within(axes.subspan(count - 1), short_range)) count--;
    if (auto* points = stmt.as<Foreach>()) {
        points->body = loop_over(axes.subspan(count), std::move(points->body));
        points->axes.resize(count);
    } else if (count < axes.size()) {
        stmt.node = nest_reduction(*stmt.as<Reduction>(), count);
    }
    for (Block* inner : blocks_of(stmt)) serialise(*inner);
}

void shape_ranges(Block& block) {
    for (Stmt& stmt : block) {
        if (is_range(stmt))
            shape_range(stmt, changed_variables(only(stmt)));
        else
            for (Block* inner : blocks_of(stmt)) shape_ranges(*inner);
    }
}

/// The lengths that the ranges' own bodies go over.
std::vector<Axis> nested_axes(Statements body) {
    std::vector<Axis> found;
    visit_stmts(body, [&](const Stmt& range) {
        if (!is_range(range)) return;
        for (const Block* inner : blocks_of(range))
            visit_stmts(*inner, [&](const Stmt& stmt) {
                found.insert(found.end(), axes_of(stmt).begin(), axes_of(stmt).end());
            });
    });
    return found;
}

/// A total that is the same at every point, over lengths that each turn of another range goes over anyway, is not worth
/// sharing out.
void serialise_minor_totals(Foreach& stage) {
    const std::vector<Axis> nested = nested_axes(stage.body);
    if (nested.empty() || stage.axes.empty()) return;
    const VarSet changing = changing_in(stage);
    const auto is_nested = [&](const Axis& axis) {
        return std::ranges::any_of(
            nested, [&](const Axis& other) { return same(axis.begin, other.begin) && same(axis.end, other.end); });
    };
    serialise(stage.body, [&](const Stmt& stmt) {
        const auto* total = stmt.as<Reduction>();
        return total && total->axes.size() == 1 && is_nested(total->axes[0]) &&
               !contains_open_serial_loop(total->body) && !has_ranges(total->body) &&
               !intersect(free_variables(only(stmt)), changing);
    });
}

/// The length of the points' own rows, if the range runs along some; else null.
Expr row_length(const Foreach& stage, std::span<const Axis> range) {
    Expr length;
    visit_accesses(stage.body, [&](const Expr& access, bool) {
        const size_t rank = access->op == Op::Load ? access->variable->dimensions.size() : 0;
        if (rank > 1 && range.size() == 1 && scalar_of(access->operands[rank - 1]) == range[0].index &&
            indices_of(stage.axes).contains(scalar_of(access->operands[rank - 2])))
            length = access->variable->dimensions.back();
    });
    return length;
}

/// A transpose with a short constant side moves it as a record.
void sink_short_side(Foreach& stage) {
    Foreach sunk = stage;
    sink_short_axes(sunk, longest_record);
    if (sunk.axes.size() < stage.axes.size() && find_transposition(stage) && pack_records(sunk))
        stage = std::move(sunk);
}

/// Narrow elements are quicker to write back in whole words than to change one by one.
void rewrite_own_elements(Foreach& stage) {
    if (!contains<If>(stage.body) || contains_open_loop(stage.body)) return;
    const VarSet read = read_variables(stage.body);
    for (const Var& buffer : buffers_among(written_variables(stage.body))) {
        if (bytes_of(buffer->type) >= 4 || buffer->type == Type::Bool || !read.contains(buffer) ||
            buffer->rank() != stage.axes.size() || !buffer->extents.empty())
            continue;
        std::vector<Expr> point;
        for (const Axis& axis : stage.axes)
            if (runs_to(axis, buffer->dimensions[point.size()])) point.push_back(load(axis.index));
        if (point.size() != buffer->rank()) continue;
        const Expr own = load(buffer, point);
        const auto is_other = [&](const Expr& expr) { return expr->variable == buffer && !same(expr, own); };
        const auto stores = [&](const Stmt& stmt) { return stmt.is<Store>() && same(stmt.as<Store>()->target, own); };
        if (!contains_expr(stage.body, is_other) && std::ranges::none_of(stage.body, stores) &&
            reduce_buffers(stage.body).empty())
            stage.body.insert(stage.body.begin(), Store{own, own});
    }
}

} // namespace

VarSet changing_in(const Foreach& stage) {
    VarSet changing = changed_variables(stage.body);
    changing.merge(indices_of(stage.axes));
    return changing;
}

Expr most_points(const Foreach& stage, std::span<const Axis> range, const VarSet& changing) {
    if (is_known(range, changing)) return points_of(range);
    Expr most = index(0);
    for (const bool at_end : {false, true}) {
        Substitution corner;
        for (const Axis& axis : stage.axes) corner[axis.index] = at_end ? axis.end : axis.begin;
        std::vector<Axis> axes(range.begin(), range.end());
        for (Axis& axis : axes) axis = {axis.index, substitute(axis.begin, corner), substitute(axis.end, corner)};
        if (!is_known(axes, changing)) return row_length(stage, range);
        most = maximum(most, points_of(axes));
    }
    return most;
}

bool needs_order(const Stmt& range) {
    const auto* total = range.as<Reduction>();
    return total && std::ranges::count(total->accumulators, Combine::None, &Accumulator::kind) != 0;
}

Foreach shape_stage(Foreach stage) {
    // Where every point meets in the same few elements, private copies serve as well, and need no second launch.
    Foreach gathered = stage;
    gather_combines(gathered);
    if (!gathered.axes.empty() && !has_ranges(stage.body)) stage = std::move(gathered);
    if (has_ranges(stage.body)) widen_row_prefixes(stage);
    // A thread alone would read its own row with a stride.
    const bool has_rows = has_ranges(stage.body) && !stage.axes.empty() && !trip_count(stage.axes) &&
                          !own_rows(stage).empty() && runs_along_ranges(stage.axes, stage.body);
    serialise(stage.body, [&](const Stmt& stmt) {
        return is_within(axes_of(stmt), has_rows && axes_of(stmt).size() == 1 ? short_row : short_range);
    });
    serialise_minor_totals(stage);
    const auto serialise_columns = [&] {
        if (has_ranges(stage.body) && !runs_along_ranges(stage.axes, stage.body) &&
            kept_reads(stage, false).loads.empty())
            serialise(stage.body, [](const Stmt& stmt) { return is_within(axes_of(stmt), short_column); });
    };
    serialise_columns();
    shape_ranges(stage.body);
    // Memory may have run only along the short axes that have just become loops.
    serialise_columns();
    if (has_ranges(stage.body)) return stage;
    share_columns(stage);
    sink_short_axes(stage);
    sink_short_side(stage);
    rewrite_own_elements(stage);
    return stage;
}

} // namespace kgenc::gpu
