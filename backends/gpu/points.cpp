#include "backends/gpu/points.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/group_order.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"
#include "codegen/passes/tile_loops.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

Block with_tiled_loops(Block device, const Plan& plan) {
    const VarSet written = written_variables(device);
    rewrite_stmts(device, [&](Stmt stmt, Block& out) {
        const auto* loop = stmt.as<For>();
        if (loop && plan.loops.contains(loop->axis.index))
            append(out, tile_loop(*loop, plan.loops.at(loop->axis.index), written));
        else
            out.push_back(std::move(stmt));
    });
    return device;
}

} // namespace

Attempt run_points(Foreach stage, LaunchWriter& launch) {
    serialise(stage.body);
    if (stage.axes.empty())
        return launch.finish(with_tiled_loops(std::move(stage.body), launch.plan), index(1), index(1));
    const Tiling& tiling = launch.plan.tiling;
    const Grid grid(stage.axes, tiling, launch, stage.body);
    Block device;
    const Expr threads = thread_word(Op::GroupSize), group = launch.group_size();
    const GroupOrder order = order_groups(stage.axes, divide_up(grid.tiles(), group * tiling.repeats), launch, device);
    const Expr before = launch.counted(device, "group_start", order.place * (threads * tiling.repeats));
    Grid::Place place = grid.locate(before + thread_word(Op::ThreadIndex), threads, grid.tiles());
    place.repeats.is_whole_work = true;
    append(device, with_tiled_loops(run_tile(place.tile, std::move(stage.body), place.repeats), launch.plan));
    return launch.finish(std::move(device), order.groups, group);
}

Attempt run_linked(Foreach stage, LaunchWriter& launch) {
    // A warp's last thread takes the next warp's first tile, only to lend its words.
    constexpr int64_t writers = warp - 1;
    serialise(stage.body);
    const Grid grid(stage.axes, launch.plan.tiling, launch);
    const Expr group = launch.group_size(), thread = thread_word(Op::ThreadIndex);
    const Expr group_tiles = launch.size("group_tiles", maximum(group / warp, 1) * writers);
    Block device;
    const Expr wanted =
        launch.counted(device, "group_start", launch.group_number() * group_tiles) + (thread - thread / warp);
    Grid::Place place = grid.locate(minimum(wanted, grid.tiles() - 1), {}, grid.tiles());
    place.repeats.present = {};
    place.repeats.is_writer =
        declare(device, "is_writer", both(less(wanted, grid.tiles()), less(thread % warp, writers)));
    append(device, run_tile(place.tile, std::move(stage.body), place.repeats));
    Attempt attempt = launch.finish(std::move(device), divide_up(grid.tiles(), group_tiles), group);
    attempt.is_valid = both(attempt.is_valid, at_least(group, warp));
    return attempt;
}

} // namespace kgenc::gpu
