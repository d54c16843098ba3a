#pragma once
// A serial loop along each point's own long row: a group moves its rows through shared memory, a stretch at a time.
#include "backends/gpu/launch.hpp"

#include <optional>

namespace kgenc::gpu {

struct Sweep {
    size_t loop;                  ///< its position in the stage's body
    std::vector<ir::Expr> places; ///< the one access to each row that it runs along
};

/// Of a stage with only serial loops.
std::optional<Sweep> find_sweep(const ir::Foreach& stage);

/// Carries out Schedule::Swept.
Attempt run_swept(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
