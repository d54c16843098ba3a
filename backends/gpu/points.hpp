#pragma once
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// Carries out Schedule::Points.
Attempt run_points(ir::Foreach stage, LaunchWriter& launch);
Attempt run_linked(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
