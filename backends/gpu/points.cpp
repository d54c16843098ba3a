#include "backends/gpu/points.hpp"

#include "backends/gpu/grid.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"

namespace kgenc::gpu {

using namespace ir;

Attempt run_points(Foreach stage, LaunchWriter& launch) {
    serialise(stage.body);
    if (stage.axes.empty()) return launch.finish(std::move(stage.body), index(1), index(1));
    const Tiling& tiling = launch.plan.tiling;
    const Grid grid(stage.axes, tiling, launch, stage.body);
    Block device;
    const Expr threads = thread_word(Op::GroupSize);
    const Expr before = launch.counted(device, "group_start", launch.group_number() * (threads * tiling.repeats));
    const Grid::Place place = grid.locate(before + thread_word(Op::ThreadIndex), threads, grid.tiles());
    append(device, run_tile(place.tile, std::move(stage.body), place.repeats));
    const Expr group = launch.group_size();
    return launch.finish(std::move(device), divide_up(grid.tiles(), group * tiling.repeats), group);
}

} // namespace kgenc::gpu
