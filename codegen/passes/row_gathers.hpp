#pragma once
#include "codegen/passes/register_box.hpp"

namespace kgenc::ir {

/// Where a whole tile reads one row that data chooses, as in `table(id(r), k)`, takes the choice out of the body, so
/// that the row has a footprint; likewise the laps before the tile, of a row that wraps, and a quotient such as
/// `k / 32` that all its points share. Gives the statements that make it. The `contested` buffers may change meanwhile.
Block hoist_row_choices(Block& body, std::span<const TileAxis> tile, VarSet contested);

} // namespace kgenc::ir
