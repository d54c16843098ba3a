#pragma once
// What is evaluated whichever way the conditions go.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Visits the parts of an expression that are always evaluated, parents first, until `is_found` accepts one.
Expr find_certain(const Expr& expr, Callback<bool(const Expr&)> is_found);

/// The accesses to buffers that the statements make whichever way they branch.
std::vector<Expr> certain_accesses(Statements body);

} // namespace kgenc::ir
