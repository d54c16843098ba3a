#pragma once
#include "codegen/analysis/range.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

using RangeMap = std::map<Var, Range>;

/// Bounds for the integer locals, arrays and tables of a block, those that it assigns to
/// included. `given` bounds variables from outside it.
Ranges variable_ranges(Statements block, const RangeMap& given);

} // namespace kgenc::ir
