#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Makes ranges of the serial loops whose order changes nothing: a Reduction of one that only gathers sums of integers,
/// minima or maxima, and a Foreach of one whose turns keep to their own elements. Threads can then share a long one,
/// and neighbouring points the rows of a window.
void find_ranges(Kernel& kernel);

} // namespace kgenc::ir
