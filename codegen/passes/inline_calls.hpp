#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Copies in each function that returns only at its end and costs no more than `costliest`, where the call is sure to
/// be made, so that later passes see through it.
void inline_calls(Block& block, int64_t costliest);

} // namespace kgenc::ir
