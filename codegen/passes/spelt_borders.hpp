#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Gives a border rule to reads such as `x((i + 1) % n)` and `x(min(i + 1, n - 1))`, so that they have footprints and
/// only the edges pay. It follows `split_stages`.
void find_spelt_borders(Kernel& kernel);

} // namespace kgenc::ir
