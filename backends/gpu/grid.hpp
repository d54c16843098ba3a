#pragma once
// Numbers the tiles of some axes.
#include "backends/gpu/launch.hpp"
#include "codegen/passes/register_box.hpp"

namespace kgenc::gpu {

class Grid {
public:
    /// The launcher works out the lengths, unless there is a `device` block to do it in. `body` is for the buffer that
    /// the tiles align to.
    Grid(std::span<const ir::Axis> axes, const Tiling& tiling, LaunchWriter& launch, ir::Statements body = {},
         ir::Block* device = nullptr);

    /// It may include tiles that hold no point.
    const ir::Expr& tiles() const { return count; }

    /// For one range, whose length the launcher knows: leaves only whole tiles, from the first that is aligned.
    void peel(ir::Block& device);
    /// Runs `point` at the points that `peel` left out, `first`, `first + gap` and so on, if `guard` holds.
    ir::Stmt run_ends(const ir::Expr& first, const ir::Expr& gap, const ir::Expr& guard, ir::Block point) const;

    struct Place {
        std::vector<ir::TileAxis> tile;
        ir::Repeats repeats;
    };
    /// Of the tiles `first`, `first + gap` and so on, of which those from `end` on do not exist.
    Place locate(const ir::Expr& first, const ir::Expr& gap, const ir::Expr& end, const ir::Var& slot = {}) const;

private:
    struct Side {
        ir::Axis axis;
        int64_t size = 1;
        ir::Expr blocks, block_bits; ///< a block has 2^bits tiles; with no bits, one
    };

    const Tiling& tiling;
    LaunchWriter& launch;
    bool on_host;
    std::vector<Side> sides;
    ir::Expr count;
    ir::Expr row_start; ///< the place that tiles align to, in terms of the other axes
    ir::Expr slack;     ///< 0 if every such row is aligned; else the points by which a tile may start early
    ir::Expr head;      ///< once peeled, the points before the first tile

    bool is_even() const { return launch.is_twin && on_host; }
    void find_slack(std::span<const ir::Axis> axes, ir::Statements body);
    void promise_no_head();
    ir::Expr declare_count(ir::Block& block, std::string name, const ir::Expr& value) const;
};

} // namespace kgenc::gpu
