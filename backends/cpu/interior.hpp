#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// The points of a row at which a window needs no border rule.
struct Interior {
    ir::Expr begin, end; ///< along the row; null if every point is inside
    ir::Block body;      ///< for those points
    ir::Expr has_rows;   ///< whether the other indices are inside too...
    ir::Block inmost;    ///< ...and the body for when they are

    /// Those points of a range, whose bounds are declared in `out`.
    ir::Axis part_of(const ir::Axis& range, ir::Block& out) const;
};

/// `band`, if not null, is the index of a second axis, which runs over `rows` values from `first_row`.
Interior find_interior(const ir::Block& body, const ir::Var& row, const ir::Var& band, const ir::Expr& first_row,
                       const ir::Expr& rows);

} // namespace kgenc::cpu
