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

SplitStages parts_and_totals(const ir::Foreach& stage, const Split& split);

} // namespace kgenc::cpu
