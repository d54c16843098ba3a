#pragma once
// Tiles for bodies whose neighbouring points read the same element, as in `scale(k / 32)`.
#include "backends/gpu/pattern.hpp"

namespace kgenc::gpu {

/// Lets `choose` see such a quotient as the same throughout a tile, as `hoist_row_choices` will make it, and keeps each
/// tile within one group.
Tiling tile_within_groups(std::span<const ir::Axis> axes, ir::Statements body,
                          ir::Callback<Tiling(const Pattern&)> choose);

} // namespace kgenc::gpu
