#pragma once
// A tile of two dimensions that a group holds in shared memory.
#include "codegen/passes/register_box.hpp"

namespace kgenc::gpu {

/// The axis along which the footprint's rows run, if it follows the `wanted` axes, and each point has one element of
/// its own in a plain array, or one small record.
ir::Var row_axis(const ir::Footprint& footprint, const ir::VarSet& wanted);

/// Copies a point's elements, from the first, which is `place`.
ir::Block fill_point(const ir::Var& tile, const ir::Expr& row, const ir::Expr& column, const ir::Expr& place);

/// Declares a tile for each of `places`, named after its buffer.
std::vector<ir::Var> declare_tiles(ir::Block& device, std::span<const ir::Expr> places, const std::string& suffix,
                                   int64_t rows, ir::Callback<int64_t(ir::Type)> pitch);

using PointWriter = ir::Callback<ir::Block(const ir::Expr& row, const ir::Expr& column)>;

/// The group's threads cover its tile: neighbours take runs along one axis, and each takes several rows.
ir::Block cover(const ir::TileAxis& rows, const ir::TileAxis& along, int64_t run, int64_t threads, PointWriter point);

/// Replaces each access in the footprint of one of `places` by the element `at` of that one's tile.
ir::Block with_tiles(ir::Block body, const ir::Footprints& footprints, std::span<const ir::Expr> places,
                     std::span<const ir::Var> tiles, const std::vector<ir::Expr>& at);

} // namespace kgenc::gpu
