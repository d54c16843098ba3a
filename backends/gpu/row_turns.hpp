#pragma once
// A range over several rows is shared out by turns. In one, some neighbouring lanes take a stretch of one row.
#include "backends/gpu/grid.hpp"

namespace kgenc::gpu {

class RowTurns {
public:
    /// Whether the tiles lie along one axis.
    static bool suits(const Tiling& tiling);

    /// `team_bits` is the launcher's.
    RowTurns(std::span<const ir::Axis> axes, const Tiling& tiling, const ir::Expr& team_bits, LaunchWriter& launch);
    RowTurns(const RowTurns&) = delete;

    const ir::Expr& count() const { return turns.tiles(); }
    /// Of lanes, as a number of the sets of them that take a turn.
    ir::Expr in_sets(const ir::Expr& lanes) const;
    /// Runs `point` at the lane's share of the turn. Other threads may be writing the `contested` buffers.
    ir::Block run(const ir::Expr& turn, const ir::Expr& lane, ir::Block point, const ir::VarSet& contested) const;

private:
    LaunchWriter& launch;
    ir::Axis row;
    Tiling along_row, in_order;
    ir::Expr bits;
    Grid turns; ///< over the other axes, and then the stretches of a row

    std::vector<ir::Axis> axes_of_turns(std::span<const ir::Axis> axes, const Tiling& tiling) const;
};

} // namespace kgenc::gpu
