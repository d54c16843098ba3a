#pragma once
// One box of each buffer that holds all that a tile of any size touches, for a target that copies tiles as blocks.
#include "codegen/analysis/footprint.hpp"
#include "codegen/analysis/range.hpp"

namespace kgenc::ir {

/// No two tiles share an element of a box that is written.
struct TileBox {
    Var buffer;
    /// One for each dimension, null where any index may be used. Extents are always whole.
    std::vector<std::optional<Span>> sides;
    bool read = false, written = false;
    bool covered = false;  ///< the tile writes all of it
    bool bordered = false; ///< a border rule applies to a side that follows an axis

    /// The side that follows the axis, if there is one.
    std::optional<size_t> side_along(const Var& axis) const;
};

class TileBoxes {
public:
    /// `body` has only serial loops. `ranges` bounds the variables from outside it, and the axes.
    TileBoxes(std::span<const Axis> axes, Statements body, Ranges& ranges);

    /// In order of first use. A buffer that has no such box is left out.
    const std::vector<TileBox>& all() const { return boxes; }
    /// An index on that side, less `scale * axis + base + low`.
    Expr offset_in(const Span& side, const Expr& index) const;

private:
    VarSet axes;
    Footprints footprints;
    std::vector<TileBox> boxes;

    std::optional<Span> join(std::span<const Expr> accesses, size_t side) const;
    const Footprint* only_footprint(const Var& buffer) const;
};

} // namespace kgenc::ir
