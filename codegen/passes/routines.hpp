#pragma once
// The small functions that stand in for what C lacks, written once, in the IR, for every target.
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// An Intrinsic for the routine of a family that works on `type`: "min" and I32 give "min_i32".
Expr routine(std::string_view family, Type type, Type result, Operands operands);

/// The portable body of the routine that an Intrinsic names, for a dialect that has none of its own. Null if there is
/// no such body. It may use other routines. `fault` is the word that records faults.
FunctionRef define_routine(const Expr& use, const Var& fault);

} // namespace kgenc::ir
