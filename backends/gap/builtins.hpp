#pragma once
// Both follow `narrow`, whose ranges they would hide.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gap {

/// Uses the chip's clip and round-and-shift where they are exact, and the functions of support/maths.c.
void use_builtins(ir::Block& block);

/// A multiplication takes one cycle, yet gcc turns one by a constant into shifts and additions, and takes a hoisted
/// product apart again to do so. This hides such factors from it.
void hide_factors(ir::Block& block);

} // namespace kgenc::gap
