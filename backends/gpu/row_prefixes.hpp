#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Where a point goes over the whole of a row, its totals over the row's first part do too, as in a causal softmax, and
/// leave the other terms out. All the ranges can then share the row's registers.
void widen_row_prefixes(ir::Foreach& stage);

} // namespace kgenc::gpu
