#pragma once
// Computes two neighbouring points at once, in the halves of 32-bit words, where their values fit in 16 bits.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// The statements that run `body` for `step`, which is even, and for the next. `rows` are the arrays of packed bytes
/// in which the next point's byte is the next byte. The body must have no fault and no access to a buffer. Nothing if
/// little is gained.
std::optional<Block> pair_lanes(Block body, const Var& step, const VarSet& rows);

} // namespace kgenc::ir
