#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// Rewrites a block so that it runs to its end where it would have returned, leaving the value, if any, in `result`.
/// What follows `if (c) return;` moves into the other branch, so that analyses still see the condition.
Block remove_returns(Block block, const Var& result = {});

/// The same for the body of a loop and its own jumps. A Break sets `done`, which may be null if there is none.
Block remove_jumps(Block turn, const Var& done);

} // namespace kgenc::ir
