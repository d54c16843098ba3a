#pragma once
// How control leaves a block.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether a Break in the block belongs to a loop around it.
bool breaks_out(Statements block);
/// Whether the block can never run to its end, because it returns or loops for ever.
bool always_returns(Statements block);

} // namespace kgenc::ir
