#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A correctly rounded division is a few steps, and a branch for extreme operands. This takes only the steps, and runs
/// the block again as it was if any operand was extreme. So the block must be harmless on any values, and read nothing
/// that it overwrites. `steps` tell its points apart.
Block with_quick_division(Block block, VarSet steps);

/// Whether it would change anything.
bool has_slow_division(Statements block);

} // namespace kgenc::ir
