#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// Where the points that meet in an element of a `reduce` buffer are just those along some axes, makes those axes a
/// Reduction, whose total one plain store folds in. Any other stage is left as it is.
void gather_combines(Foreach& stage);

/// For a stage whose buffers gather along different axes, a stage for each; else none.
Block part_combines(const Foreach& stage);

} // namespace kgenc::ir
