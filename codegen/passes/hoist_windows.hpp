#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Takes a light window out of a branch that data decides, where a border rule makes it safe at every point. Neighbours
/// can then share its loads and rows, which saves more than the branch did.
void hoist_windows(Kernel& kernel);

} // namespace kgenc::ir
