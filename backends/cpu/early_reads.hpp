#pragma once
// A C compiler takes a streaming or masked store to change all memory, so it reads a value again after each, and works
// out again whatever depends on it. These copy such values to locals first. `changing` are the buffers that the stage
// may write, under any name, and the body's loops are serial.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Of a point's own elements, those that a loop in the body reads at every turn.
void read_once_a_point(ir::Block& body, const ir::Axis& axis, const ir::VarSet& changing);

/// Of the few elements, such as weights, that all the points along `axes` share. Gives the statements that copy them,
/// which may run if there is any point. Halves are widened too; with `only_halves`, nothing else is copied.
ir::Block read_once_a_row(ir::Block& body, std::span<const ir::Axis> axes, const ir::VarSet& changing,
                          bool only_halves);

/// The same for the integer divisions that all those points make alike, as in `x(i / n, j)`. A C compiler leaves one
/// in its loop, since it may trap. They are made only if `has_points` holds.
ir::Block divide_once_a_row(ir::Block& body, std::span<const ir::Axis> axes, const ir::Expr& has_points);

} // namespace kgenc::cpu
