#pragma once
// Rewrites one point's statements for a team. Every thread of the team computes the point's own values; they share out
// each range, and the first of them makes the stores outside the ranges.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Whether teams may go round a loop that has a barrier in it a different number of times. Each then needs a group
/// of its own.
bool needs_own_group(const ir::Foreach& stage);

struct Team {
    ir::Expr lane;
    ir::Expr active; ///< false for the spare teams of the last group, which only keep the others company
    bool has_own_group = false;
    /// Gives the statements for a Reduction or a Foreach, which has no points unless the condition holds.
    ir::Callback<ir::Block(ir::Stmt range, const ir::Expr& condition)> share;
    ir::Block fetch;          ///< fills the registers that `share` uses,
    size_t fetches_after = 0; ///< once so many of the point's statements have run
};

ir::Block run_as_team(const ir::Kernel& kernel, const ir::Foreach& stage, const Team& team);

/// The statements, doing nothing but declare their variables unless the condition holds.
ir::Block only_if(const ir::Expr& condition, ir::Block block);

} // namespace kgenc::gpu
