#pragma once
// Other ways to see a stage, which have longer rows or fewer gathers.
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/pack_records.hpp"

namespace kgenc::cpu {

/// The stage with its short axes as serial loops, and what meets in a `reduce` buffer as a reduction where it can be.
ir::Foreach shaped(ir::Foreach stage);

/// With a last dimension such as the 3 of `(h, w, 3)` as a record, if that is worth a second copy of the stage.
std::optional<ir::PackedStage> packed_stage(const ir::Foreach& stage);

/// With neighbouring axes as one long row, which has no ragged ends, if that is worth a second copy.
std::optional<ir::JoinedStage> joined_stage(const ir::Foreach& stage);

} // namespace kgenc::cpu
