#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Makes reductions of the short nests of loops that only gather sums of integers, minima or maxima from a buffer. No
/// order changes those, and neighbouring points can share a reduction's rows.
void find_window_loops(Kernel& kernel);

} // namespace kgenc::ir
