#pragma once
// Turns reductions into loops.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A sum of no more terms than this needs no blocks.
constexpr int64_t short_sum = 128;

inline bool is_float_sum(const Accumulator& sum) { return sum.kind == Combine::Sum && is_float(sum.total->type); }

/// The share of a reduction's range that one thread takes: items `begin`, `begin + step` and so on.
struct Share {
    Axis items;
    Expr step;
    int64_t terms = 1; ///< the most points that one item stands for
    /// Wraps the statements for one point into those for the current item, whose points it takes in order.
    Callback<Block(Block point)> run_item;
};

/// Declares the totals and folds a share's terms into them. Long float sums go in blocks with a compensated total, so
/// that their error does not grow with their length.
Block accumulate(const Reduction& reduction, const Share& share);

/// Loops in which all the rows join the same totals. `start` runs once, so it need not give the identity.
Block as_one_chain(const Reduction& reduction);

/// Folds one point's terms into the totals, in any order of points.
Block fold_point(const Reduction& reduction);

/// Kahan's step: adds `part` to the place `total`, and keeps what is lost in the place `error`.
Block add_compensated(const Expr& total, const Expr& error, const Expr& part);

/// Folds another partial result into the totals: `other` gives it for each element of a total.
Block merge_totals(const Reduction& reduction, Callback<Expr(const Expr& total)> other);

/// The same reduction over its first `outer_axes`, each term being a reduction over the others.
Reduction nest_reduction(const Reduction& reduction, size_t outer_axes);

/// Turns each Reduction and Foreach into serial loops.
void serialise(Block& block);
/// The same for those that `wanted` picks.
void serialise(Block& block, Callback<bool(const Stmt&)> wanted);
/// The loops, outermost first, around `body`.
Block loop_over(std::span<const Axis> axes, Block body);
/// The statements that `element` gives for each element of an array, in loops.
Block for_each_element(const Var& array, Callback<Block(const std::vector<Expr>& indices)> element);
/// Declares a scalar or an array, with the value that `element` gives for each element.
Block declare_from(const Var& variable, Callback<Expr(const std::vector<Expr>& indices)> element);

} // namespace kgenc::ir
