#include "backends/gpu/shape.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/short_axes.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Constant ranges up to these lengths stay with one thread: any, and one that memory does not run along.
constexpr int64_t short_range = 32, short_column = 256;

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

} // namespace

VarSet changing_in(const Foreach& stage) {
    VarSet changing = changed_variables(stage.body);
    changing.merge(indices_of(stage.axes));
    return changing;
}

Foreach shape_stage(Foreach stage) {
    // Where every point meets in the same few elements, private copies serve as well, and need no second launch.
    Foreach gathered = stage;
    gather_combines(gathered);
    if (!gathered.axes.empty() && !has_ranges(stage.body)) stage = std::move(gathered);
    serialise(stage.body, [](const Stmt& stmt) { return is_within(axes_of(stmt), short_range); });
    if (has_ranges(stage.body) && !runs_along_ranges(stage.axes, stage.body))
        serialise(stage.body, [](const Stmt& stmt) { return is_within(axes_of(stmt), short_column); });
    shape_ranges(stage.body);
    if (!has_ranges(stage.body)) sink_short_axes(stage);
    return stage;
}

} // namespace kgenc::gpu
