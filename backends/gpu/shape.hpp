#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Leaves only the ranges that are worth sharing out, with none inside another, and only the axes that are worth a
/// thread. The rest become loops.
ir::Foreach shape_stage(ir::Foreach stage);

/// The variables whose values a launcher cannot know.
ir::VarSet changing_in(const ir::Foreach& stage);

} // namespace kgenc::gpu
