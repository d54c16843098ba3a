#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// Makes serial loops in the body of the axes that are too short to share out, unless every axis is constant.
void sink_short_axes(Foreach& stage, int64_t short_axis = 4);

} // namespace kgenc::ir
