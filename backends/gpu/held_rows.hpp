#pragma once
// Dense rows or planes that a group moves through shared memory as one run.
#include "backends/gpu/launch.hpp"

namespace kgenc::gpu {

/// Half of what every device has, so that a multiprocessor holds enough groups.
constexpr int64_t held_bytes = shared_bytes / 2;

class HeldRows {
public:
    /// With `anywhere`, a group's run need not start aligned.
    HeldRows(std::span<const OwnRow> rows, bool anywhere, LaunchWriter& launch);

    // For the launcher.
    ir::Expr fit;      ///< how many rows there is room for
    ir::Expr is_dense; ///< and aligned

    /// Runs `work` on the `count` rows from `first`. It starts and ends with every thread of the group. `slot_of` gives
    /// which of those rows an access is to, from its last leading index.
    ir::Block around(ir::Block work, const ir::Expr& first, const ir::Expr& count,
                     ir::Callback<ir::Expr(const ir::Expr& index)> slot_of) const;

private:
    struct Held {
        OwnRow row;
        ir::Expr length;
        ir::Var flat, shared;
        int64_t run; ///< the elements in a wide access
    };

    bool anywhere;
    std::vector<Held> held;

    ir::Block copy(const Held& each, bool fetching, const ir::Expr& first, const ir::Expr& skew,
                   const ir::Expr& count) const;
};

} // namespace kgenc::gpu
