#pragma once
#include "codegen/passes/prepare.hpp"

namespace kgenc::fuzz {

/// Takes a kernel through the shared passes, one at a time. The seed chooses the plans, among them many that no planner
/// would.
void lower_in_steps(const ir::Kernel& kernel, uint64_t seed, ir::PassObserver observer);

} // namespace kgenc::fuzz
