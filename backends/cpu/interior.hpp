#pragma once
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::cpu {

/// The points of a row for which a simpler body serves.
struct Interior {
    ir::Expr begin, end; ///< along the row; null if every point is inside
    ir::Block body;

    /// Those points of a range, whose bounds are declared in `out`.
    ir::Axis part_of(const ir::Axis& range, ir::Block& out) const;
};

/// Where a small window along the row needs no border rule.
Interior find_interior(const ir::Block& body, const ir::Var& row);

/// Where vectors can apply that rule themselves, which is a few points further out on a machine that has masks. Null
/// if some read cannot. `changing` are the buffers that the stage may write.
std::optional<Interior> find_edges(const ir::Block& body, const ir::Var& row, const ir::VarSet& changing);

/// The `count` values of a second axis from `first`. There is none if `whole` has no index.
struct Band {
    ir::Axis whole;
    ir::Expr first, count;
};

/// Of an interior's body, where no other border rule is needed either, nor a test of the position such as `j > 0`.
struct Inmost : Interior {
    ir::Expr has_rows; ///< whether the band has any such points
};
Inmost find_inmost(const ir::Block& body, const ir::Axis& row, const Band& band);

} // namespace kgenc::cpu
