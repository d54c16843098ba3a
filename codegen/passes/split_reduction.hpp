#pragma once
// Spreads the one long range of a stage over more workers than can wait for each other.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether the body has just one Reduction or Foreach, outside any loop, and what comes before it may be repeated. A
/// Foreach must also come last. `aliases` gives the buffers that may be the same memory as the given ones.
bool can_split_range(const Foreach& stage, Callback<VarSet(VarSet)> aliases);

struct SplitRange {
    /// The stage, with `part` as its first axis. Whoever runs it must give each part its own share of the range.
    Foreach parts;
    Block partials; ///< declares the buffers of the parts' totals
    Block finish;   ///< for a Reduction, the stage that merges them and goes on
};

SplitRange split_range(const Foreach& stage, const Axis& part);

} // namespace kgenc::ir
