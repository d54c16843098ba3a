#pragma once
// Indices as sums of multiples of loop indices.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// `base + constant + sum of factor * variable`.
struct Affine {
    std::map<Var, int64_t> terms;
    Expr base; ///< I64, and the same throughout the body
    int64_t constant = 0;
};

/// What is known of the indices inside a body that runs over some axes.
class IndexForms {
public:
    IndexForms(const VarSet& axes, Statements body);

    /// Over the axes and the indices of the body's constant loops. Null for any other index.
    std::optional<Affine> of(const Expr& index) const;
    /// The axes that an index depends on, through definitions, in any way.
    VarSet axes_in(const Expr& index) const;
    /// The first and last values of a constant loop's index; null for an axis.
    std::optional<std::pair<int64_t, int64_t>> loop_range(const Var& index) const;
    bool is_invariant(const Expr& expr) const;

private:
    VarSet axes, changing;
    std::map<Var, std::pair<int64_t, int64_t>> loops;
    std::map<Var, std::optional<Affine>> definitions;
    std::map<Var, VarSet> dependences;

    std::optional<Affine> of_operation(const Expr& index) const;
    bool is_small(const Affine& form) const;
};

} // namespace kgenc::ir
