#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// The constant by which the expression divides the index, or whose remainder it takes; else 0.
int64_t divisor_of(const Expr& expr, const Var& axis, bool remainder = false);

/// Where a stage over `i : 2 * n` uses `i / 2`, it becomes one over `n` with a loop of two turns, so that its indices
/// are sums of multiples again. It follows `split_stages`.
void split_divided_axes(Kernel& kernel);

/// The same for a last axis over any size. A second stage takes the points that are left at the ends of the rows.
void split_divided_rows(Kernel& kernel);

} // namespace kgenc::ir
