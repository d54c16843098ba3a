#pragma once
// Splits work into stages, which a launcher starts one after another.
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Afterwards the body's outermost Foreach statements are its stages, and the launcher can run all that is around them
/// and work out their ranges: it depends on sizes and by-value arguments alone. Other statements become stages of one
/// point, and the locals that pass between stages become temps.
void split_stages(Kernel& kernel);

/// Splits a stage at each Reduction and Foreach in its body, so that each can spread over a whole device. The result
/// starts by declaring the buffers that carry the points' locals from stage to stage.
Block split_stage(const Foreach& stage);

} // namespace kgenc::ir
