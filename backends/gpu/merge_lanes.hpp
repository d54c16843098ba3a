#pragma once
// Merges the totals of a team's threads.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Leaves the same totals in every thread of a team of `lanes` that lie `gap` apart, both powers of two. The whole
/// group takes part.
ir::Block merge_lanes(const ir::Reduction& reduction, const ir::Expr& lanes, const ir::Expr& gap);

/// Turns what that wrote into calls of a dialect's routines, for a group of at most so many threads.
void lower_shuffles(ir::Block& device, int64_t group);

} // namespace kgenc::gpu
