#pragma once
// Cuts a stage's points into tasks, which threads run in any order.
#include "backends/cpu/plan.hpp"

namespace kgenc::cpu {

struct Tasks {
    ir::Expr count;
    ir::Block body; ///< of task number GroupIndex; it ends with a Foreach over that task's points
};

/// `work` is that of the whole stage. What the launcher works out is appended to `host`.
Tasks cut_into_tasks(const ir::Foreach& stage, const Plan& plan, const ir::Expr& work, ir::Block& host);

} // namespace kgenc::cpu
