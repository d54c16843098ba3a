#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// The constant by which the expression divides the index, or whose remainder it takes; else 0.
int64_t divisor_of(const Expr& expr, const Var& axis, bool remainder = false);

/// Where a stage over `i : 2 * n` uses `i / 2`, it becomes one over `n` with a loop of two turns, so that its indices
/// are sums of multiples again. It follows `split_stages`.
void split_divided_axes(Kernel& kernel);

/// The same for a last axis over any size, with a second stage for the points left at the rows' ends. Empty if the
/// body does not divide that axis.
Block part_divided_rows(const Foreach& stage);

/// Does that to stages with one axis. Others get a split copy, which runs when the size is a multiple.
void split_divided_rows(Kernel& kernel);

} // namespace kgenc::ir
