#pragma once
// Gathers wide records in shared memory, since a thread that wrote its own would fill each sector in pieces.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// The most threads whose records fit.
constexpr int64_t record_group = 128;

/// Of a stage with only serial loops: the buffers in which each point writes a whole wide record, and its last axis
/// runs along a row of them.
ir::VarSet wide_records(const ir::Foreach& stage);

/// Carries out Schedule::Records.
Attempt run_records(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
