#pragma once
// A thread's share of the rows that its team keeps in registers, and of a costly term that it works out from them.
#include "backends/gpu/grid.hpp"
#include "codegen/passes/tile.hpp"

namespace kgenc::gpu {

class KeptTiles {
public:
    /// `body` is the `steady_part`, and `grid` is over the plan's kept axis. The `written` buffers are the stage's.
    KeptTiles(ir::Statements body, const Plan& plan, const Grid& grid, ir::Expr lane, ir::Expr lanes,
              const ir::Expr& active, ir::VarSet written);
    KeptTiles(const KeptTiles&) = delete;

    ir::Block fetch() const;
    Grid::Place locate(const Grid& grid, const ir::Expr& guard) const;
    /// Makes a range use the registers, if it can. It has the kept axis's index by now, in place of its `own`.
    void serve(ir::Block& range, const ir::Var& own) const;

private:
    struct Term {
        ir::Expr value;
        ir::Var array;
        ir::Var maker, user; ///< the ranges' own indices
    };

    const Plan& plan;
    const Tiling& tiling;
    ir::Expr lane, lanes;
    ir::VarSet written;
    ir::Var slot, step; ///< which of a thread's elements is meant
    Grid::Place place;
    ir::StagedTile rows;
    ir::VarSet served; ///< the own indices of the ranges in the steady part
    std::optional<Term> term;

    ir::Block body_of(const ir::Stmt& range) const;
    void find_term(ir::Statements between, const ir::Stmt& user);
};

} // namespace kgenc::gpu
