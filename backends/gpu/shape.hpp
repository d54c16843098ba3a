#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Leaves only the ranges that are worth sharing out, with none inside another, and only the axes that are worth a
/// thread. The rest become loops.
ir::Foreach shape_stage(ir::Foreach stage);

/// For a launcher: the points of a range, or about the most that it has, if its bounds follow the stage's axes or it
/// runs along a row. Else null.
ir::Expr most_points(const ir::Foreach& stage, std::span<const ir::Axis> range, const ir::VarSet& changing);

/// The variables whose values a launcher cannot know.
ir::VarSet changing_in(const ir::Foreach& stage);

/// Whether a thread must take its points of the range in order, as it must to find the first of several positions.
bool needs_order(const ir::Stmt& range);

} // namespace kgenc::gpu
