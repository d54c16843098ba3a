#pragma once
#include "codegen/passes/register_box.hpp"

namespace kgenc::ir {

/// Runs `body`, which has only serial loops, at each point of a tile. Its footprints are staged in registers: all are
/// read first, with wide accesses and no border logic where the tile allows, and written last.
Block run_tile(std::span<const TileAxis> tile, Block body, Repeats repeats = {});

/// The footprints of a body that are held in registers. It borrows `tile`.
class StagedTile {
public:
    StagedTile(std::span<const TileAxis> tile, Statements body, Repeats repeats = {});

    /// Of registers.
    int64_t bytes() const;
    bool holds_all() const { return boxes.size() == footprints.all().size(); }
    /// For a launcher: whether Repeats::is_writer would help, as rows that are written are out of line. Never if the
    /// body has effects besides filling its boxes.
    Expr gains_from_links(Statements body) const;
    /// Declares the boxes, and fills those that are read.
    Block fetch() const;
    /// Redirects the accesses that a box holds. For a later `run_tile`, each axis must name its `step`.
    void use_boxes(Block& body) const;
    /// All of `run_tile`.
    Block run(Block body) const;

private:
    using Path = RegisterBox::Path;
    using Boxes = std::vector<const RegisterBox*>;

    std::span<const TileAxis> tile;
    Repeats repeats;
    Footprints footprints;
    std::map<size_t, RegisterBox> boxes;    ///< by footprint
    std::map<size_t, RegisterBox> oversize; ///< windows with a border that are read where they are used
    Substitution steps;                     ///< for each axis, the distance from its origin
    Var whole;

    Block declarations() const;
    Block without_borders(Block body) const;
    bool links(const RegisterBox& box) const;
    Expr are_aligned(const Boxes& group) const;
    /// By the first of `paths` that suits them all.
    Block move_group(const Boxes& group, bool fetching, std::span<const Path> paths) const;
    Block move_all(bool fetching) const;
    Block fetch_all() const;
    /// The loop along the tile's last axis, two points or channels at a time.
    std::optional<For> pair_points(Block point) const;
    Block run_points(Block body, bool guarded, bool may_pair) const;
    Block at_each_tile(Block block) const;
};

} // namespace kgenc::ir
