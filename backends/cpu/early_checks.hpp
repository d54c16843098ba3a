#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Takes the run-time check off the accesses whose indices a point knows from its start, such as a view's, and gives
/// the condition under which all of them are in range, for a vector whose every lane is a point. The body's loops are
/// serial.
ir::Expr check_early(ir::Block& body, std::span<const ir::Axis> axes, const ir::VarSet& changing);

} // namespace kgenc::cpu
