#pragma once
#include "backends/cpu/shapes.hpp"

#include <optional>

namespace kgenc::cpu {

/// Where a stage's last axis turns out at launch to be short, as the channels of `(h, w, c)` are, makes one axis of it
/// and the one before, though that has other uses than to pick the pixel: as in a window, a flip or a transpose.
std::optional<DenseForm> with_flat_channels(const ir::Foreach& stage);

/// The same for a large window over records, whose fields it treats alike.
std::optional<DenseForm> with_flat_records(const ir::Foreach& stage);

} // namespace kgenc::cpu
