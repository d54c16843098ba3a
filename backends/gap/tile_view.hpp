#pragma once
// A stage as a basic kernel sees it: points count from the start of a tile, and each stream's buffer is its box.
#include "backends/gap/plan.hpp"

namespace kgenc::gap {

/// Something that the driver tells a basic kernel about the current tile.
struct TileFact {
    enum class Kind : uint8_t {
        Count,  ///< the points of group `number`
        First,  ///< the first index along axis `number`
        Box,    ///< the address of stream `number`
        Start,  ///< the first index of that box in dimension `part`
        Stride, ///< its stride `part`
    };
    Kind kind;
    size_t number = 0, part = 0;
};

/// A scalar that lies in [0, largest_count].
ir::Var count_variable(std::string name);

class TileView {
public:
    /// `ranges` learns the bounds of the facts.
    TileView(const Stage& stage, const Plan& plan, const ir::TileBoxes& boxes, ir::Ranges& ranges);

    /// One for each group, over the whole tile.
    std::vector<ir::Axis> axes;
    /// Each stream's box.
    std::vector<ir::Var> tiles;
    std::map<ir::Var, TileFact> facts;

    /// The block in these terms, with its accesses guarded. In the `interior` no window needs its border rule.
    ir::Block enter(ir::Block block, bool interior = false) const;
    /// Bounds on the interior along a group's axis; they are null where no window follows it.
    std::pair<ir::Expr, ir::Expr> interior_along(size_t group) const;
    /// The strides of a dense stream's box.
    std::vector<ir::Expr> dense_strides(size_t stream) const;

private:
    const Stage& stage;
    const Plan& plan;
    const ir::TileBoxes& boxes;
    ir::Substitution places, counts, firsts; ///< by the stage's axis
    std::vector<std::vector<ir::Var>> starts;

    ir::Expr redirect(const ir::Expr& access, size_t stream, bool interior) const;
};

} // namespace kgenc::gap
