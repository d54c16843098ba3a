#pragma once
#include "codegen/passes/register_box.hpp"

namespace kgenc::ir {

/// Runs `body`, which has only serial loops, at each point of a tile. Its footprints are staged in registers: all are
/// read first, with wide accesses and no border logic where the tile allows, and written last.
Block run_tile(std::span<const TileAxis> tile, Block body);

/// The bytes of registers that `run_tile` would stage.
int64_t staged_bytes(std::span<const TileAxis> tile, Statements body);

} // namespace kgenc::ir
