#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// A GPU's compiler would extend a narrow integer anew at every use. This drops the casts that change nothing, and
/// with `locals` first makes words of the variables. That pays for totals, but hides what a window's points share.
void hold_in_words(ir::Block& device, bool locals);

} // namespace kgenc::gpu
