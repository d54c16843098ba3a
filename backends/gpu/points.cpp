#include "backends/gpu/points.hpp"

#include "backends/gpu/grid.hpp"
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
    const Expr threads = thread_word(Op::GroupSize);
    const Expr before = launch.counted(device, "group_start", launch.group_number() * (threads * tiling.repeats));
    Grid::Place place = grid.locate(before + thread_word(Op::ThreadIndex), threads, grid.tiles());
    place.repeats.links_lanes = true;
    append(device, with_tiled_loops(run_tile(place.tile, std::move(stage.body), place.repeats), launch.plan));
    const Expr group = launch.group_size();
    return launch.finish(std::move(device), divide_up(grid.tiles(), group * tiling.repeats), group);
}

} // namespace kgenc::gpu
