#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gap {

/// Puts a loop over words of 4 x 8 or 2 x 16 bits before each loop that the chip's lane-wise operations or dot products
/// can do exactly. It runs where the rows are aligned, and the original does the rest.
void use_simd(ir::Block& block);

} // namespace kgenc::gap
