#pragma once
// The accumulators that hold where an `argmin` or `argmax` found its value, and prefer an earlier index in a tie.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Their places among the accumulators.
std::vector<size_t> positions_in(const ir::Reduction& loop);

/// A lane meets its indices in order, so once a position starts at the `first` of them, no tie need be broken. It does
/// so where `any` holds.
void start_positions(ir::Reduction& loop, const std::vector<size_t>& positions, const ir::Expr& any,
                     const ir::Expr& first);

} // namespace kgenc::cpu
