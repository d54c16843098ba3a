#pragma once
// Short rows that start anywhere: a group moves its points' rows through shared memory as one aligned run.
#include "backends/gpu/held_rows.hpp"

namespace kgenc::gpu {

/// With fewer rows in a group, too few threads would be left to hide each other's waits.
constexpr int64_t least_short_rows = 64;

/// False if the rows are sure not to suit the plan.
bool may_be_short(std::span<const OwnRow> rows);

/// Carries out Schedule::Staged.
Attempt run_staged(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
