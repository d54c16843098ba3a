#pragma once
// Keeps combining stores within a group until its work is done.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// The `reduce` buffers of a stage with only serial loops that may be small enough for a group to hold.
ir::VarSet private_bins(const ir::Foreach& stage);

/// Carries out Schedule::Bins.
Attempt run_bins(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
