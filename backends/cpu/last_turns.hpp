#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Where a serial loop of the body reads an element that its last turn used, as `y(i, k) = y(i, k - 1) + x` does, keeps
/// that in a local instead.
void carry_from_last_turns(ir::Block& body);

} // namespace kgenc::cpu
