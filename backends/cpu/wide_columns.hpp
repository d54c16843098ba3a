#pragma once
#include "backends/cpu/shapes.hpp"

namespace kgenc::cpu {

/// Where totals go down columns of bytes or halves that turn out at launch to be few, as those of an image's channels
/// do, takes many rows as one. The form's rest then folds their totals together.
std::optional<DenseForm> with_wide_columns(const ir::Foreach& stage);

} // namespace kgenc::cpu
