#pragma once
// Keeps combining stores within a group until its work is done.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// How many of the first axes of a stage with only serial loops are the first indices of every combining store, so
/// that each of their points has bins of its own. At least one axis is left.
size_t count_slices(const ir::Foreach& stage);

/// The `reduce` buffers of which a slice may be small enough for a group to hold.
ir::VarSet private_bins(const ir::Foreach& stage, size_t slices);

/// Whether, with no slices, every group holds the whole of one of them, and data picks its places.
bool share_many_bins(const ir::Foreach& stage, const ir::VarSet& bins);

/// Carries out Schedule::Bins.
Attempt run_bins(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
