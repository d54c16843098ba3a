#pragma once
// A C compiler keeps an array in registers only if every subscript is a constant and no call sees its address. At -O2
// gcc neither unrolls nor inlines enough for that: a Navier-Stokes flux then takes three times as long.
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// One that registers could hold.
bool is_small_array(const Var& variable);

/// Asks for each short, cheap loop whose index subscripts a small local array to be unrolled.
void unroll_over_small_arrays(Block& block);

/// Whether a function takes or gives a small array, and is cheap enough to be copied into every caller.
bool is_worth_inlining(const Function& function);

} // namespace kgenc::ir
