#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether the block is sure to give each element of a local a value, before it reads that element and before it
/// returns. What the local held before then does not matter.
bool sets_whole(Statements block, const Var& local);

} // namespace kgenc::ir
