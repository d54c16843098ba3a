#pragma once
// Without AVX-512 a masked read of narrow elements goes a lane at a time. Most need no mask, as they are in range
// whatever the conditions around them.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Marks the reads that every point could make.
void mark_free_reads(ir::Foreach& stage);

/// For the body of a vector whose every lane is a point.
void unmask_free_reads(ir::Block& body);

} // namespace kgenc::cpu
