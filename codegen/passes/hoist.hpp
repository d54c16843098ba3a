#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Moves values out of the loops over `points`, each to the outermost one that it depends on, and groups the factors of
/// an integer product so that the steady ones can go together. Those loops must make up a box that has a point, and the
/// accesses must be guarded. `unstable` are the buffers that the block may write, under any name.
void hoist_from_points(Block& block, const VarSet& points, const VarSet& unstable);

} // namespace kgenc::ir
