#pragma once
// Unrolling in the text, for a target whose compiler cannot be asked to do it.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Writes out each constant loop that `wanted` picks, if it has no step and no jumps.
void unroll_loops(Block& block, Callback<bool(const For&)> wanted);

/// Writes out each constant loop of no more than `longest` turns. A local array that is then only filled and read at
/// constant indices becomes scalars, and a total becomes one expression.
void unroll_short_loops(Block& block, int64_t longest);

/// The body at each turn of a constant loop that has no step and no jumps.
std::vector<Block> turns_of(const For& loop);

/// The loop in steps of `factor`, and then a loop over the rest. `step` makes the body of a step from the constant loop
/// over its turns, which is marked to be unrolled. The loop has no step and no jumps, and its bounds are steady and far
/// from overflow.
Block in_steps(const For& loop, int64_t factor, Callback<Block(For turns)> step);

} // namespace kgenc::ir
