#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Makes a For of each While that steps a counter by a constant up or down to a bound, as `for (int k = 4; k >= 0;
/// k--)` does, so that its turns are known in advance.
void count_turns(Block& block);

} // namespace kgenc::ir
