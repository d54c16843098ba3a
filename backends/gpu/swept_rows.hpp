#pragma once
// A serial loop along each point's own long row: a group moves its rows through shared memory, a stretch at a time.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// Of a stage with only serial loops.
std::vector<Sweep> find_sweeps(const ir::Foreach& stage);

/// Carries out Schedule::Swept.
Attempt run_swept(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
