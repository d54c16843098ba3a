#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::gpu {

/// Leaves only the ranges that are worth sharing out, with none inside another, and only the axes that are worth a
/// thread. The rest become loops.
ir::Foreach shape_stage(ir::Foreach stage);

} // namespace kgenc::gpu
