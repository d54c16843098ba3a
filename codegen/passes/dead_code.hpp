#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Removes locals that nothing reads, other than `keep`, and statements with no effect, but keeps every fault.
void remove_dead_code(Block& block, const VarSet& keep = {});

} // namespace kgenc::ir
