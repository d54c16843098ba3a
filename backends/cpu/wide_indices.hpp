#pragma once
#include "backends/cpu/shapes.hpp"
#include "codegen/analysis/variable_ranges.hpp"

#include <optional>

namespace kgenc::cpu {

/// Bounds on a stage's sizes with which indices and their sums fit 32 bits, and the launcher's test of them.
struct ModestSizes {
    ir::RangeMap ranges;
    ir::Expr condition;
};
ModestSizes modest_sizes(const ir::Foreach& stage);

/// Where indices pass through `int`, as after `int a = i32(i)`, takes the sizes to be too small for that to wrap. They
/// are then sums of the axes again.
std::optional<DenseForm> with_wide_indices(const ir::Foreach& stage);

} // namespace kgenc::cpu
