#pragma once
// A stage as the cluster runs it.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::gap {

/// A core that has a share of a tile runs `before`, then `point` at each of its points, then `after`.
struct Stage {
    std::vector<ir::Axis> axes;
    ir::Block before, point, after;
    /// If it is there, `point` is its body, and `after` sees the totals of the share.
    std::optional<ir::Reduction> reduction;
    std::string purpose; ///< for people; empty for a stage that the user wrote

    /// All that touches the stage's buffers, for an analysis.
    ir::Block work() const;
    /// The buffers that it may write, under any name.
    ir::VarSet unstable(const ir::Kernel& kernel) const;
};

/// The stages that one Foreach becomes.
struct StageGroup {
    std::vector<Stage> stages;
    /// Tables, and buffers with a part for each core, which stay at these offsets in L1 from the first stage to the
    /// last.
    std::map<ir::Var, int64_t> partials;
    int64_t partial_bytes = 0;
};

/// Spreads a long reduction that stands alone over the cores, and gives each core its own copy of a small `reduce`
/// buffer. Costly functions of a byte become tables, which `may_fill_tables` lets an earlier stage compute. The
/// stages' blocks have only serial loops.
StageGroup spread_over_cores(ir::Foreach points, const ir::Kernel& kernel, bool may_fill_tables);

} // namespace kgenc::gap
