#pragma once
// Points that each go along a row of their own in a serial loop, as a scan does. The lanes then run across the rows,
// which are moved a few elements at a time and transposed.
#include "backends/cpu/short_rows.hpp"

#include <optional>

namespace kgenc::cpu {

/// Null unless such rows are all that a long loop would have to gather.
std::optional<AcrossRows> across_walks(const ir::Foreach& stage);

/// Cuts those loops into runs, and gives each run local arrays that a Transfer moves. The vector's first point along
/// `axis` is `origin`, and it has `lanes` of them.
void stage_walks(ir::Block& body, const ir::Var& axis, const ir::Expr& origin, const ir::Expr& lanes);

} // namespace kgenc::cpu
