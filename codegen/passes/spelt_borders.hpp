#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Gives a border rule to reads such as `x((i + 1) % n)`, `x(min(i + 1, n - 1))` and `x(i > 0 ? i - 1 : 1)`, so that
/// they have footprints and only the edges pay. It comes before anything that the prover could not read is lowered.
void find_spelt_borders(Kernel& kernel);

} // namespace kgenc::ir
