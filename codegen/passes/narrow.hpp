#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Uses value ranges: 64-bit scalars and arithmetic that fit become 32-bit, operations that cannot overflow become
/// `exact`, and comparisons with one outcome become constants.
void narrow(Block& block);

/// The same, but every variable and operation keeps its type.
void mark_exact(Block& block);

} // namespace kgenc::ir
