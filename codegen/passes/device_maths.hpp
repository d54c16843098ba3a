#pragma once
// Uses maths routines that a dialect may have beyond C's.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A sine and a cosine of one value, within one block, share the routine `sincos`, and so their range reduction.
void pair_sines(Block& block);

/// For `--fast-math`: f32 division, exp, log and log2 outside `precise` become `fast_` routines.
void approximate_maths(Block& block);

} // namespace kgenc::ir
