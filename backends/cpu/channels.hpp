#pragma once
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/one_channel.hpp"

namespace kgenc::cpu {

/// The body's `channel_along` the axis, if no border rule applies in that direction.
std::optional<ir::OneChannel> plain_channel_along(const ir::Block& body, const ir::Var& axis);

/// Gives such a body for the whole vector of points from `origin` with no shuffles: turn k of a loop over the fields
/// takes the kth vector of their elements. The body's loops are serial.
std::optional<ir::Block> mingle_channels(const ir::Block& body, const ir::Var& axis, const ir::Expr& origin,
                                         const ir::LaneSetting& setting);

} // namespace kgenc::cpu
