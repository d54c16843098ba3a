#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Replaces a scalar that only stands for a constant or another scalar, and resolves constant branches and loops of
/// one turn.
void simplify(Block& block);

/// Where both ways of a branch only store to one element, stores a choice of values, which needs no mask.
void join_branch_stores(Block& block);

} // namespace kgenc::ir
