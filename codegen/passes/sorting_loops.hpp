#pragma once
// A window that is gathered into a small array and sorted there, as a C programmer writes it.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Writes out the short loops whose subscripts of a small array become constants only then: those with a counter, as in
/// `v[n] = x; n++`, and those that bound an inner loop.
void unroll_counting_loops(Block& block);

/// For integers, makes a maximum of `if (a > b) b = a`, and both extremes of `if (a > b) { t = a; a = b; b = t; }`.
void order_without_branches(Block& block);

} // namespace kgenc::ir
