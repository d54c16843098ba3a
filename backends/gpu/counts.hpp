#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Where a total of words only counts, its step becomes an addition under a condition, which takes one instruction
/// less. The reduction can then no longer merge totals.
void count_under_conditions(ir::Reduction& reduction);

} // namespace kgenc::gpu
