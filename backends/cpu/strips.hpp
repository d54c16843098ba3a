#pragma once
#include "backends/cpu/plan.hpp"

namespace kgenc::cpu {

/// For points that each go down a column in serial loops, as a scan does. A point of the result takes a strip of
/// columns down a few rows at a time, in the order of memory, and the locals wait in buffers that `host` declares.
ir::Foreach in_strips(const ir::Foreach& stage, const ir::Var& lane_axis, ir::Block& host);

/// Whether a statement of the stage's body is a loop that `in_strips` cuts up. `own` are the variables that it changes.
bool is_long_walk(const ir::Stmt& stmt, const ir::VarSet& own);

} // namespace kgenc::cpu
