#pragma once
// The accumulators that hold where an `argmin` or `argmax` found its value, and prefer an earlier index in a tie.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Their places among the accumulators.
std::vector<size_t> positions_in(const ir::Reduction& loop);

/// For terms that come in the order of their indices, after the one whose position is held.
void ignore_ties(ir::Reduction& loop, const std::vector<size_t>& positions);

/// A lane meets its indices in order, so once a position starts at the `first` of them, no tie need be broken. It does
/// so where `any` holds.
void start_positions(ir::Reduction& loop, const std::vector<size_t>& positions, const ir::Expr& any,
                     const ir::Expr& first);

/// Makes a lone search among floats, whose value is its first accumulator, right only where there is no NaN. False,
/// with nothing changed, for any other reduction.
bool ignore_nan(ir::Reduction& loop);

} // namespace kgenc::cpu
