#pragma once
// Passes that decide what a function is given as parameters.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Adds to each called function, and to its calls, the variables other than tables that it uses but does not declare.
/// `done` is as for `rewrite_functions`.
void pass_captures(Block& block, FunctionMap& done);

/// Makes `body` a function of the variables that it uses, and gives the statement that launches it.
Launch outline(std::string name, Block body, int group_limit);

/// Applies `change` to a copy of the body of each function that `host` launches, and gives it any further variables
/// that it then uses. Its name gains `prefix`.
void rewrite_launched(Block& host, const std::string& prefix, Callback<void(Block&)> change);

} // namespace kgenc::ir
