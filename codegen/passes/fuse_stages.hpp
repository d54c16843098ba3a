#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Joins neighbouring stages over the same points where each point needs only its own results, drops fills that are
/// overwritten, and keeps in registers a temp that only one stage uses. It follows `split_stages`.
void fuse_stages(Kernel& kernel);

/// Puts a local in the place of `temp`, if each point of the stage sets its own element before reading it. Else null.
Var localise(Foreach& stage, const Var& temp);

} // namespace kgenc::ir
