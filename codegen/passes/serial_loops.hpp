#pragma once
// What the passes that make ranges of serial loops have in common.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A range counts in I64. Changes the body to suit.
Axis widened(const Axis& axis, Block& body);

bool is_long(std::span<const Axis> axes);
bool has_long_loop(Statements block);

/// A reduction with one scalar total, which `fold` joins each term to. `definitions` lead to the term.
Reduction fold_over(std::span<const Axis> axes, Block definitions, const Expr& term, Op fold, const std::string& name);
/// What `fold` leaves any value of the type alone with.
Expr identity_under(Op fold, Type type);
/// In the operands' type.
Expr folded(Op fold, const Expr& left, const Expr& right);

/// Whether the code is harmless in a turn that the loop would not have reached.
bool may_run_ahead(Statements block);

} // namespace kgenc::ir
