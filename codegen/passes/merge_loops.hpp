#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Makes fewer, larger loops: a Foreach takes in the one that ends it, a sum takes in the sum that is its term, and
/// independent reductions over one range share a pass.
void merge_loops(Kernel& kernel);

/// Whether two lists of axes have the same ranges. If so, `renaming` maps the second's indices to the first's.
bool match_axes(std::span<const Axis> first, std::span<const Axis> second, Renaming& renaming);

} // namespace kgenc::ir
