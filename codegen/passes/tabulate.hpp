#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Replaces each costly function of one 8-bit value by a table of its 256 results. An element of a buffer counts only
/// if its indices use all of `axes`, since what is broadcast is better hoisted. `unstable` are the buffers that the
/// block may write, under any name.
void tabulate(Block& block, const VarSet& axes, const VarSet& unstable);

} // namespace kgenc::ir
