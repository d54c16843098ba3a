#pragma once
// How a stage is tiled. The sizes of the tiles are chosen at the launch, by support/tiling.c.
#include "backends/gap/stage.hpp"
#include "codegen/analysis/tile_boxes.hpp"

namespace kgenc::gap {

/// A buffer whose box the DMA moves.
struct Stream {
    ir::TileBox box;
    /// The box is always in L1, and its shape follows from the tile's. Any other stays in L2 if there is no room, so
    /// the basic kernel is told its strides.
    bool is_dense = false;
    int64_t point_bytes = 0; ///< of a dense box, for a tile of one point

    bool is_fetched() const { return box.read || !box.covered; }
};

/// The axes from `first` to `last`, which a basic kernel runs as one loop.
struct AxisGroup {
    size_t first = 0, last = 0;
};

struct Plan {
    std::vector<Stream> streams;
    std::vector<AxisGroup> groups;
    std::vector<int64_t> preferred; ///< for each axis, the points that a tile keeps while another axis can be cut

    const Stream* stream_of(const ir::Var& buffer) const;
    /// What the driver needs in L1 for its records and the least tile, with so many tables.
    int64_t least_bytes(int64_t tables) const;
};

/// `direct` are the buffers that must not be copied.
Plan plan_stage(const Stage& stage, const ir::TileBoxes& boxes, const ir::VarSet& direct);

} // namespace kgenc::gap
