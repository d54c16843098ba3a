#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Replaces a scalar that only stands for a constant or another scalar, and resolves constant branches and loops of
/// one turn.
void simplify(Block& block);

} // namespace kgenc::ir
