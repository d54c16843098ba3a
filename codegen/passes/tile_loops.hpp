#pragma once
// Runs a long serial loop a tile of turns at a time, so that its accesses are wide and many are in flight.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether the statement is such a loop, with only short loops inside it.
bool can_tile_loop(const Stmt& stmt);

/// The turns still run in order. Other threads may be writing to the `contested` buffers.
Block tile_loop(const For& loop, int64_t turns, const VarSet& contested);

} // namespace kgenc::ir
