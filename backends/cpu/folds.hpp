#pragma once
// Merges the totals that the lanes of a reduction have for themselves.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Leaves the whole in every lane of the reduction's totals.
ir::Block fold_lanes(const ir::Reduction& totals, const ir::Expr& lanes);

/// For `count` points at once, with one merge a point. `kept` gives, for each scalar total, an array with an element
/// for each point.
ir::Block fold_points(const ir::Reduction& totals, const ir::Renaming& kept, const ir::Expr& count,
                      const ir::Expr& lane, const ir::Expr& lanes);
/// Where that leaves a point's total.
ir::Expr folded_total(const ir::Var& array, const ir::Expr& point, const ir::Expr& lanes);

} // namespace kgenc::cpu
