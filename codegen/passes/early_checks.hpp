#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Takes the run-time check off the accesses whose indices a point knows from its start, such as a view's, and gives
/// the condition under which all of them are in range. In a vector, every lane must be a point. The body's loops are
/// serial.
Expr check_early(Block& body, std::span<const Axis> axes, const VarSet& changing);

} // namespace kgenc::ir
