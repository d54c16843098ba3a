#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Writes out the short loops that take a window's shape from a table of offsets, or from a test or a quotient of their
/// own indices, so that each read has a constant offset and no condition.
void unroll_window_shapes(Kernel& kernel);

} // namespace kgenc::ir
