#pragma once
// A stage whose points along a row differ only in one byte, and only add up integers, need run just once for each of
// its values.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// The read of that byte, along a row. Null for any other stage.
ir::Expr tallied_byte(const ir::Foreach& stage);

/// Counts the values of `byte` over the axes, and runs the body for each that occurs, with what it adds multiplied. The
/// counts of each of the `tasks` lie in scratch memory, which the host declares.
ir::Block tally_points(const ir::Foreach& points, const ir::Expr& byte, const ir::Axis& tasks, ir::Block& host);

} // namespace kgenc::cpu
