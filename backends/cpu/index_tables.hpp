#pragma once
#include "backends/cpu/shapes.hpp"

#include <optional>

namespace kgenc::cpu {

/// Where an index scales one of several axes by a ratio that is known only at launch, as in `x(i * h / p, j * w / q)`,
/// works it out once for each value of that axis. The points then divide nothing, and hold it in 32 bits.
std::optional<DenseForm> with_index_tables(const ir::Foreach& stage);

} // namespace kgenc::cpu
