#pragma once
// The order in which a launch's groups take its tiles.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

struct GroupOrder {
    ir::Expr place;  ///< for the device: the group's place in the order of the tiles, which may be just past the last
    ir::Expr groups; ///< for the launcher: how many to start
};

/// Buffers that every pass of Tiling::rereading reads may be too large for the cache to keep until the next pass. The
/// groups then take a block of the first pass, the same block of the next, and so on. The tiles need `groups`.
GroupOrder order_groups(std::span<const ir::Axis> axes, const ir::Expr& groups, LaunchWriter& launch,
                        ir::Block& device);

} // namespace kgenc::gpu
