#pragma once
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// Carries out Schedule::Teams and Schedule::Kept.
Attempt run_teams(const ir::Kernel& kernel, ir::Foreach stage, LaunchWriter& launch);

/// Carries out Schedule::Split, and gives the stage that must follow it, if there is one.
Attempt run_split(const ir::Kernel& kernel, const ir::Foreach& stage, LaunchWriter& launch, ir::Block& finish);

/// For the launcher: the most points in one of the stage's ranges, with a guess for one that depends on data.
ir::Expr longest_range(const ir::Foreach& stage, const Plan& plan);

} // namespace kgenc::gpu
