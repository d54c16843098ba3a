#pragma once
#include "codegen/analysis/prover/terms.hpp"

namespace kgenc::prover {

/// For an index with products or quotients, such as `i * stride + k * dilation`: a formula without them that can hold
/// at just those launches where the index leaves `0 .. size` under `facts`, or overflows. An index that only rises or
/// only falls along each loop is extreme at the loops' ends; for any other there is no answer.
std::optional<Formula> strays_at_corners(Terms& terms, const Linear& index, const Linear& size, const Formula& facts);

} // namespace kgenc::prover
