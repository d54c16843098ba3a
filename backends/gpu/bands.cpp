#include "backends/gpu/bands.hpp"

#include "backends/gpu/grid.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile.hpp"

namespace kgenc::gpu {

using namespace ir;

std::vector<OwnRow> banded_rows(const Foreach& stage, const Tiling& tiling, size_t leading) {
    constexpr int64_t tiny = 32;
    Foreach outer, inner{.body = stage.body};
    for (const Tiling::Step& step : tiling.steps)
        (outer.axes.size() < leading ? outer : inner).axes.push_back(stage.axes[step.axis]);
    outer.body = {std::move(inner)};
    std::vector<OwnRow> rows = own_rows(outer);
    std::erase_if(rows, [](const OwnRow& row) { return constant_value(row.length()).value_or(largest_size) < tiny; });
    // A point's neighbours may be in another thread, and still need what it would replace.
    for (OwnRow& row : rows) row.replaces = {};
    return rows;
}

Attempt run_banded(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    const auto split = plan.tiling.steps.begin() + static_cast<ptrdiff_t>(plan.slices);
    const Tiling outer{.steps = {plan.tiling.steps.begin(), split}}, inner{.steps = {split, plan.tiling.steps.end()}};
    // A unit is the rows that one tile spans.
    const int64_t unit = outer.steps.back().size;
    const Axis& last = stage.axes[outer.steps.back().axis];
    const Grid grid(stage.axes, plan.tiling, launch);
    const Expr units = Grid(stage.axes, outer, launch).tiles(), unit_tiles = Grid(stage.axes, inner, launch).tiles();
    const auto first_row = [&](const Expr& number) {
        if (unit == 1) return number;
        const Expr length = launch.count("length", last.end),
                   along = launch.count("units_along", divide_up(length, unit));
        return number / along * length + number % along * unit;
    };
    const HeldRows held(plan.rows, true, launch);
    // A group takes all that fits only once the device is full.
    const Expr threads = launch.group_size(), share = divide_up(units * threads, device_threads());
    const Expr most = launch.size("most_units", maximum(minimum(held.fit / unit, share), 1));
    // A last turn of a few tiles would take as long as a whole one.
    const Expr turns = maximum(most * unit_tiles / threads, 1);
    const Expr group_units =
        launch.size("group_units", maximum(minimum(most, turns * threads / maximum(unit_tiles, 1)), 1));

    Block device;
    const Expr begin = launch.counted(device, "first_unit", launch.group_number() * group_units);
    const Expr end = launch.counted(device, "end_unit", minimum(begin + group_units, units));
    const Expr first = named(device, "first_row", first_row(begin));
    const Expr count = declare(device, "count", known_small(first_row(end) - first));
    const Var tile = local("number", Type::I64);
    Grid::Place place = grid.locate(load(tile), {}, grid.tiles());
    const Expr own = launch.counted(place.repeats.prelude, "unit", tile / unit_tiles);
    const Expr slot = declare(place.repeats.prelude, "slot", known_small(first_row(own) - first));
    place.repeats.is_at_edge = unit == 1;
    for (const OwnRow& row : plan.rows) place.repeats.unpacked.insert(row.buffer);
    const For each_tile{{tile, launch.counted(device, "first_tile", begin * unit_tiles) + thread_word(Op::ThreadIndex),
                         launch.counted(device, "end_tile", end * unit_tiles)},
                        run_tile(place.tile, std::move(stage.body), place.repeats),
                        thread_word(Op::GroupSize)};
    append(device, held.around({each_tile}, first, count, [&](const Expr& at) {
        return unit == 1 ? slot : slot + (at - place.tile[plan.slices - 1].origin);
    }));

    Attempt attempt = launch.finish(std::move(device), divide_up(units, group_units), threads);
    attempt.is_valid = both(both(both(held.is_dense, at_least(held.fit, unit)), less(0, unit_tiles)), attempt.is_valid);
    const Expr row = length_of(stage.axes[inner.steps.back().axis]);
    if (plan.suits == Suits::ShortSide) attempt.suits = both(less(row, plan.threshold), at_most(row, last.end));
    return attempt;
}

} // namespace kgenc::gpu
