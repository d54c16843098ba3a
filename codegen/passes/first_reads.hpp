#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Whether the body has branches that would keep its reads apart.
bool waits_between_reads(Statements body);

/// For a thread that takes one point: asks for its records together, before any arithmetic, so that it waits for memory
/// once, or twice through a view. One test then covers all of a view's fields. With `has_fetched`, other reads
/// stand just before the body.
Block with_reads_first(Block body, std::span<const Axis> axes, bool has_fetched);

} // namespace kgenc::ir
