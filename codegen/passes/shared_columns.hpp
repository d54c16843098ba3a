#pragma once
// Products with a small matrix, as in `v(i, q) = sum(l : 16, m(i, l) * u(l, q))`, where every `i` reads one column of
// `u`.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether the points along `axis` all read some short column, whose row runs along another of the stage's axes.
bool shares_column(const Foreach& stage, const Var& axis);

/// Makes a serial loop in the body of the first such axis that is short, and reads its columns once before it.
void share_columns(Foreach& stage);

} // namespace kgenc::ir
