#pragma once
// Small dense planes or rows of narrow elements: a group moves a band of them through shared memory as one run, and its
// threads take tiles of it.
#include "backends/gpu/held_rows.hpp"

namespace kgenc::gpu {

/// The buffers of which each point of the tiling's first `leading` steps has a part to itself, unless that is tiny.
std::vector<OwnRow> banded_rows(const ir::Foreach& stage, const Tiling& tiling, size_t leading);

/// Carries out Schedule::Banded.
Attempt run_banded(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
