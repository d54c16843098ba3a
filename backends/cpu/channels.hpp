#pragma once
#include "codegen/passes/lanes.hpp"

namespace kgenc::cpu {

/// Where a body treats every field of its records alike and apart, as a blur does a pixel's colours, gives it for the
/// whole vector of points from `origin` with no shuffles: turn k of a loop over the fields takes the kth vector of
/// their elements, as they lie in memory. The body's loops are serial.
std::optional<ir::Block> mingle_channels(const ir::Block& body, const ir::Var& axis, const ir::Expr& origin,
                                         const ir::LaneSetting& setting);

} // namespace kgenc::cpu
