#pragma once
// Takes the points of a tile through their long loops together, so that they share each turn's loads.
#include "codegen/passes/register_box.hpp"

namespace kgenc::ir {

/// A nest of loops with more turns than this is long, unless a caller says otherwise.
constexpr int64_t short_nest = 64;

/// A long loop with none inside it.
struct InnerLoop {
    Axis axis;
    Block turn; ///< its body, after the indices that were worked out around it
};

struct AbreastLoops {
    std::vector<InnerLoop> inner;
    int64_t carried = 0;    ///< the bytes of registers that a point takes into them
    int64_t other_cost = 0; ///< of a point's statements outside them
};

/// Of a serial body that runs over `axes`. There are none unless all points go round each of its long loops alike.
AbreastLoops abreast_loops(std::span<const Axis> axes, Statements body, int64_t short_turns = short_nest);

/// A window that moves along an axis as a loop turns, as in `x(i + k)`.
struct Slide {
    Expr access;
    Var axis;
    bool is_along_row = false;
    int64_t factor = 1; ///< of the loop's index: 1 or -1
    Expr offset;        ///< the part of the index that is known only at run time
};

/// None if the turn writes a buffer.
std::vector<Slide> slides_of(const VarSet& axes, const Var& loop, Statements turn);

/// Runs a body that has `abreast_loops` at each point of a tile. A sliding window is fetched for `turns` turns at once.
Block run_abreast(std::span<const TileAxis> tile, Block body, int64_t turns, int64_t short_turns);

/// Runs such a body at each of the few values of a constant axis, which no access follows in a way that a tile could
/// use.
Block run_abreast(const Axis& copies, Block body, int64_t short_turns = short_nest);

} // namespace kgenc::ir
