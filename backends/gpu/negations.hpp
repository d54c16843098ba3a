#pragma once
// For Hopper and later, ptxas 13.0 joins two signed minima or maxima into one instruction, and loses the sign of an
// operand that is a negation: `min(min(a, -b), c)` gives `min(a, b, c)`. NVIDIA's OpenCL does the same.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Passes through the routine `opaque` whatever may become a negation and then be compared. `parameters` are a
/// function's.
void hide_negations(ir::Block& body, std::span<const ir::Var> parameters = {});

} // namespace kgenc::gpu
