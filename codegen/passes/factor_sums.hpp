#pragma once
// Takes a row's weight out of an integer sum over a window, so that overlapping windows share their rows' totals.
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// The weight may be a factor of the term, or of a row of a constant table.
void factor_sums(Kernel& kernel);

} // namespace kgenc::ir
