#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// Spells out border rules and run-time checks, so that no access is left `unproved`.
void guard_accesses(Block& block);

/// Turns each access to a view into one to its pool, by way of its tables.
void lower_views(Block& block);

} // namespace kgenc::ir
