#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Works out both sides of a choice between floats first, where they are cheap and harmless. A GPU's compiler would
/// make a branch of it, across which the points of a tile cannot overlap. An array's index is in range whatever the
/// condition if it has only `steps`.
void speculate_choices(Block& body, const VarSet& steps);

} // namespace kgenc::ir
