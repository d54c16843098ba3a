#pragma once
#include "codegen/passes/register_box.hpp"

namespace kgenc::ir {

/// Runs `body`, which has only serial loops, at each point of a tile. Its footprints are staged in registers: all are
/// read first, with wide accesses and no border logic where the tile allows, and written last.
Block run_tile(std::span<const TileAxis> tile, Block body, const Repeats& repeats = {});

/// The bytes of registers that `run_tile` would stage.
int64_t staged_bytes(std::span<const TileAxis> tile, Statements body);

/// The footprints of a body that are held in registers. It borrows `tile`.
class StagedTile {
public:
    StagedTile(std::span<const TileAxis> tile, Statements body, Repeats repeats = {});

    int64_t bytes() const;
    /// Declares the boxes, and fills those that are read.
    Block fetch() const;
    /// Redirects the accesses that a box holds. For a later `run_tile`, each axis must name its `step`.
    void use_boxes(Block& body) const;
    /// All of `run_tile`.
    Block run(Block body) const;

private:
    using Path = RegisterBox::Path;

    std::span<const TileAxis> tile;
    Repeats repeats;
    Footprints footprints;
    std::map<size_t, RegisterBox> boxes; ///< by footprint
    Substitution steps;                  ///< for each axis, the distance from its origin
    Var whole;

    std::vector<const RegisterBox*> moved(bool fetching) const;
    Block declarations() const;
    Block move_boxes(bool fetching, Path path) const;
    Expr suits(bool fetching, Path path) const;
    Block fetch_otherwise() const;
    Block run_points(Block body, bool guarded) const;
    Block at_each_tile(Block block) const;
};

} // namespace kgenc::ir
