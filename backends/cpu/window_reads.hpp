#pragma once
// Loads that straddle lines, and wait together for the same one, leave a processor no room to fetch ahead.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Where a point is sure to read several neighbours along a row, lets a vector load only the first and the last, and
/// shuffle the others out of those. For a serial body whose every lane is a point along `axis`.
void share_window_reads(ir::Block& body, const ir::Var& axis, const ir::VarSet& changing);

} // namespace kgenc::cpu
