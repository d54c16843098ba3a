#pragma once
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/one_channel.hpp"

namespace kgenc::cpu {

/// An access to a field of a record that moves with `axis`.
bool is_element(const ir::Expr& expr, const ir::Var& axis);

/// What a body does for one channel, if the fields of the points along `axis` can be taken as they lie in memory.
std::optional<ir::OneChannel> channel_along(const ir::Block& body, const ir::Var& axis);

/// Gives such a body for the whole vector of points from `origin` with no shuffles: turn k of a loop over the fields
/// takes the kth vector of their elements. The body's loops are serial.
std::optional<ir::Block> mingle_channels(const ir::Block& body, const ir::Var& axis, const ir::Expr& origin,
                                         const ir::LaneSetting& setting);

} // namespace kgenc::cpu
