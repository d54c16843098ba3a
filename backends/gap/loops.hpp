#pragma once
// The loops of a basic kernel.
#include "backends/gap/chip.hpp"
#include "backends/gap/tile_view.hpp"

namespace kgenc::gap {

/// What one core does with a tile. `team` is the number of cores that share it. `unstable` are the buffers that the
/// stage may write, under any name.
ir::Block share_of_tile(const Stage& stage, const TileView& view, const ir::Var& team, const ir::VarSet& unstable,
                        const Chip& chip);

/// Whether the loop goes one step at a time along a buffer's row, between steady bounds that are counts.
bool runs_along_row(const ir::For& loop);

/// Takes back the requests to unroll that are meant for targets with more registers and room for code.
void leave_rolled(ir::Block& block);

/// Unrolls such loops where they are innermost and cheap.
void unroll_rows(ir::Block& block, const ir::VarSet& unstable, const Chip& chip);

} // namespace kgenc::gap
