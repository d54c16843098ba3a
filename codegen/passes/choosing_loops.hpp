#pragma once
// Loops in which one turn settles some locals. Reductions find that turn, and then it alone runs.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// The turns in which a statement runs: the loops, definitions and condition that lead to it.
struct Turns {
    std::vector<Axis> axes;
    Block definitions;
    Expr condition;
};

bool only_sets_locals(const If& branch);

/// For such a branch, as `if (x > 0) last = k` or `if (x > best) { best = x; at = k; }`. `totals` are all that the
/// loops write. Empty if it depends on them in any other way.
Block as_choice(const Turns& turns, const If& branch, const VarSet& totals);

} // namespace kgenc::ir
