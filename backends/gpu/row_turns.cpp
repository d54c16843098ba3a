#include "backends/gpu/row_turns.hpp"

#include "backends/gpu/tilings.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

Tiling along_one_axis(Tiling tiling) {
    tiling.steps = {{0, tiling.steps.back().size}};
    tiling.runs_backwards = false;
    return tiling;
}

/// Enough to take a short row at once: two for whole sectors, and up to four to be quick with its ends.
Expr lanes_for(const Expr& tiles, int64_t repeats) {
    const Expr least = maximum(minimum(tiles, 2), minimum(tiles / 3, 4));
    return minimum(maximum(divide_up(tiles, repeats), least), warp);
}

} // namespace

bool RowTurns::suits(const Tiling& tiling) {
    return tiling.points() > 1 && tiling.points() == tiling.steps.back().size && tiling.lead == 0;
}

RowTurns::RowTurns(std::span<const Axis> axes, const Tiling& tiling, const Expr& team_bits, LaunchWriter& launch)
    : launch(launch), row(axes[tiling.steps.back().axis]), along_row(along_one_axis(tiling)),
      in_order(ordered_tiling(axes.size(), axes.size() - 1)),
      bits(launch.size("row_bits",
                       minimum(bits_to_count(lanes_for(length_of(row) / tiling.points(), tiling.repeats)), team_bits))),
      turns(axes_of_turns(axes, tiling), in_order, launch) {
    in_order.runs_backwards = tiling.runs_backwards;
}

std::vector<Axis> RowTurns::axes_of_turns(std::span<const Axis> axes, const Tiling& tiling) const {
    std::vector<Axis> found;
    for (const Tiling::Step& step : tiling.steps) found.push_back(axes[step.axis]);
    const Expr stretches = divide_up(length_of(row) / tiling.points(), exact(Op::ShiftLeft, tiling.repeats, bits));
    found.back() = {local("stretch", Type::I64), index(0), launch.count("stretches", maximum(stretches, 1))};
    return found;
}

Expr RowTurns::in_sets(const Expr& lanes) const { return exact(Op::ShiftRight, lanes, exact(Op::BitAnd, bits, 7)); }

Block RowTurns::run(const Expr& turn, const Expr& lane, Block point, const VarSet& contested) const {
    const Grid::Place outer = turns.locate(turn, {}, count());
    Block out = outer.repeats.prelude;
    for (const TileAxis& axis : outer.tile) out.emplace_back(Declare{axis.axis.index, axis.origin});
    const Var& stretch = outer.tile.back().axis.index;
    const Expr lanes = declare(out, "row_lanes", exact(Op::ShiftLeft, 1, exact(Op::BitAnd, bits, 7)));
    const Expr own = declare(out, "row_lane", exact(Op::BitAnd, lane, lanes - 1));

    Grid grid({&row, 1}, along_row, launch);
    Block ends;
    if (!launch.is_twin) {
        grid.peel(out);
        ends.push_back(grid.run_ends(own, lanes, equal(stretch, 0), point));
    }
    const Expr first = launch.counted(out, "stretch_start", stretch * lanes * along_row.repeats) + own;
    Grid::Place place = grid.locate(first, lanes, grid.tiles());
    place.repeats.contested = contested;
    place.repeats.shifts_late = !launch.is_twin;
    append(out, run_tile(place.tile, std::move(point), place.repeats));
    append(out, std::move(ends));
    return clone(std::move(out));
}

} // namespace kgenc::gpu
