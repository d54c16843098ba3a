#pragma once
// Turns a group's tile round in shared memory, so that both its reads and its writes run along rows.
#include "backends/gpu/launch.hpp"

#include <optional>

namespace kgenc::gpu {

struct Transposition {
    size_t written_axis, read_axis; ///< along which the written and the turned buffers' rows run
    ir::Expr written;               ///< the first element that a point writes, if those lie one after another
    std::vector<ir::Expr> reads;    ///< the one access to each buffer that is turned
};

/// Of a stage with only serial loops.
std::optional<Transposition> find_transposition(const ir::Foreach& stage);

/// Carries out Schedule::Turned.
Attempt run_turned(ir::Foreach stage, LaunchWriter& launch);

} // namespace kgenc::gpu
