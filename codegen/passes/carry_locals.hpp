#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Visits the outermost Foreach statements.
void for_each_stage(Block& host, Callback<void(Stmt&)> action);

/// Passes each of `locals` that a stage uses but does not declare through a new buffer, which is added to `temps` and
/// has an element for each point of `outer`, the axes that all the stages start with.
void carry_locals(Block& host, const VarSet& locals, std::span<const Axis> outer, std::vector<Var>& temps);

} // namespace kgenc::ir
