// Plans for rows that are not whole tiles.
#include "backends/gpu/bands.hpp"
#include "backends/gpu/planning.hpp"
#include "backends/gpu/shape.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/pack_records.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// For short rows that are not whole `wide` tiles, so that most warps would hold a tile that moves its
/// narrow elements one by one. Nothing if those tiles lose little there.
std::optional<Tiling> tile_slim(const Foreach& stage, const Tiling& wide) {
    constexpr int64_t columns = 2, rows = 4;
    if (wide.steps.size() < 2 || wide.steps.back().size <= columns) return {};
    const Pattern pattern(stage.axes, stage.body);
    const bool is_map = wide.points() == wide.steps.back().size;
    if (!pattern.has_narrow_rows() || (!is_map && pattern.halo(pattern.fast) == 0)) return {};
    if (is_map) {
        Tiling single = ordered_tiling(stage.axes.size(), pattern.fast);
        single.repeats = rows;
        return single;
    }
    Tiling slim = wide;
    for (Tiling::Step& step : slim.steps) step = {step.axis, std::min(step.size, rows)};
    slim.steps.back().size = columns;
    slim.registers = 0;
    return slim;
}

/// For planes in shared memory, whose elements each take a register.
Tiling tile_planes(const Foreach& stage) {
    constexpr int64_t side = 4;
    const size_t count = stage.axes.size();
    const Pattern pattern(stage.axes, stage.body);
    // With an odd height, tiles above each other start in different banks.
    const bool is_window = pattern.halo(count - 2) > 0;
    Tiling tiling =
        tile_sides(count, {count - 2, is_window ? 2 * side - 1 : side}, {count - 1, is_window ? side / 2 : side});
    // Its sides are counted in elements written.
    for (const Footprint& each : pattern.footprints.all())
        for (Tiling::Step& step : tiling.steps)
            if (const auto span = std::ranges::find(each.spans, stage.axes[step.axis].index, &Span::axis);
                each.written && span != each.spans.end())
                step.size = std::max<int64_t>(step.size / span->scale, 1);
    shrink(tiling, pattern, map_budget);
    return tiling;
}

} // namespace

void Planning::plan_banded(const Tiling& tiling, size_t leading, Suits suits, int64_t threshold) {
    if (contains_open_loop(stage.body)) return;
    std::vector<OwnRow> rows = banded_rows(stage, tiling, leading);
    if (std::ranges::none_of(
            rows, [&](const OwnRow& row) { return bytes_of(row.buffer->type) <= (suits == Suits::ShortSide ? 4 : 2); }))
        return;
    Plan& plan = add(Schedule::Banded, suits, threshold);
    plan.narrow = true;
    plan.tiling = tiling;
    plan.slices = leading;
    if (suits == Suits::RaggedRows) plan.group = knob(knobs, "group", default_group / 2);
    plan.rows = std::move(rows);
}

void Planning::plan_short_side(const Transposition& turned) {
    const int64_t short_side = bytes_of(turned.reads[0]->type) < 4 ? 64 : 32;
    const int64_t points = knob(knobs, "vector", Pattern(stage.axes, stage.body).vector_along(turned.read_axis));
    if (trip_count({&stage.axes[turned.written_axis], 1}).value_or(0) < short_side)
        plan_banded(tile_sides(stage.axes.size(), {turned.read_axis, points}, {turned.written_axis}),
                    stage.axes.size() - 1, Suits::ShortSide, short_side);
}

void Planning::plan_ragged(const Tiling& wide) {
    const auto linked = linked_plan(wide);
    if (const auto slim = tile_slim(stage, wide)) {
        const int64_t width = wide.steps.back().size;
        if (stage.axes.size() > 2 && plans.empty())
            plan_banded(tile_planes(stage), stage.axes.size() - 2, Suits::RaggedRows, width);
        Plan& plan = add(Schedule::Points, Suits::AwkwardRows, width);
        plan.long_row = wide.points() == width ? 16 : linked ? 96 / width : 48;
        plan.suffix = "_slim";
        plan.narrow = true;
        plan.group = knob(knobs, "group", default_group / 2);
        plan.tiling = *slim;
    }
    if (linked) plans.push_back(*linked);
}

std::optional<Plan> Planning::linked_plan(const Tiling& usual) const {
    if (usual.steps.size() < 2 || usual.points() == usual.steps.back().size || usual.repeats > 1) return {};
    // A thread that only lends its words could find its inputs overwritten.
    const VarSet written = buffers_among(written_variables(stage.body));
    if (intersect(with_aliases(written, kernel), read_variables(stage.body))) return {};
    Tiling tiling{.steps = usual.steps};
    for (Tiling::Step& step : tiling.steps) step.block = 1;
    const Pattern pattern(stage.axes, stage.body);
    const Expr gains = pattern.gains_from_links(tiling);
    if (is_constant(gains, 0)) return {};
    // Each row is shifted in and out, which costs less in a wide tile than in a tall one.
    Tiling wide = tiling;
    const int64_t columns = wide.steps.back().size *= 2, rows = wide.steps.rbegin()[1].size /= 2;
    Plan plan = new_plan(Schedule::Linked);
    plan.condition = gains;
    plan.narrow = true;
    plan.group = knob(knobs, "group", default_group / 2);
    plan.tiling = rows >= columns && pattern.fits(wide, window_budget) ? wide : tiling;
    return plan;
}

void Planning::plan_channels() {
    if (stage.axes.size() < 3 || contains_open_loop(stage.body)) return;
    const Pattern pattern(stage.axes, stage.body);
    const Axis& axis = stage.axes[pattern.fast];
    const Var size = scalar_of(axis.end);
    if (!size || size->storage != Storage::Size || pattern.vector_along(pattern.fast) != widest_access) return;
    const auto has_other_rows = [&](const Footprint& each) {
        return each.row() && each.row()->axis == axis.index && !each.row()->is_plain();
    };
    if (std::ranges::any_of(pattern.footprints.all(), has_other_rows)) return;
    for (const int64_t count : {3, 4}) {
        if (!pack_records(shape_stage(fix_size(stage, size, count).stage))) return;
        Plan& plan = add(Schedule::Packed, Suits::Always, count);
        plan.channels = size;
        plan.suffix += std::to_string(count);
    }
}

} // namespace kgenc::gpu
