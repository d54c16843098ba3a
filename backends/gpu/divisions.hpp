#pragma once
// Devices divide slowly, so the launcher works out a multiplier for each divisor that is a size.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// `arguments` has the launcher's values for the narrowed sizes, and gains those for the multipliers.
void divide_by_multiplying(ir::Block& device, ir::Substitution& arguments);

} // namespace kgenc::gpu
