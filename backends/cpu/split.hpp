#pragma once
// Splits a stage in two: one that finds partial results in parallel, and one that combines them in a fixed order.
#include "backends/cpu/plan.hpp"

namespace kgenc::cpu {

struct SplitStages {
    ir::Block host; ///< declares sizes and the buffers between the two
    ir::Foreach parts, totals;
    ir::Var aligned_axis; ///< in `parts`, as in a Plan
    ir::VarSet exclusive; ///< buffers that `parts` combines into, in which no two tasks meet
};

/// For Chunks and Sweeps.
SplitStages split_reduction(const ir::Foreach& stage, const Split& split);
/// For Copies.
SplitStages use_copies(const ir::Foreach& stage, const Split& split);

// What both use:

constexpr int64_t most_parts = 256;

std::vector<ir::Expr> followed_by(std::vector<ir::Expr> first, std::span<const ir::Expr> second);
/// Declares scratch memory, which starts with any bits.
ir::Var declare_buffer(ir::Block& host, ir::Variable buffer);
ir::Foreach with_own_variables(ir::Foreach stage);

} // namespace kgenc::cpu
