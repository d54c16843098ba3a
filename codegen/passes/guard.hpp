#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// The index that `clamp`, `wrap` or `mirror` reads in a dimension that is not empty.
Expr bordered(Border border, const Expr& at, const Expr& size);

/// Spells out border rules and run-time checks, so that no access is left `unproved`.
void guard_accesses(Block& block);

/// Turns each access to a view into one to its pool, by way of its tables.
void lower_views(Block& block);

} // namespace kgenc::ir
