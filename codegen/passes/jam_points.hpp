#pragma once
#include "codegen/passes/address.hpp"

#include <optional>

namespace kgenc::ir {

/// A stage in which each point stands for several neighbours, whose totals share one pass over the range.
struct JammedStage {
    Foreach stage;
    Expr end;         ///< of the points along the axis that it covers
    Renaming buffers; ///< from the buffers seen as arrays of neighbours to those whose memory they are
};

/// For a body that starts with its one Reduction, of scalars, and reads buffers whose whole rows run along the axis.
std::optional<JammedStage> jam_points(const Foreach& stage, size_t axis, int64_t points);

} // namespace kgenc::ir
