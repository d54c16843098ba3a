#pragma once
// Bounds on the stack that optimised rv32 code needs. The runs under QEMU hold the code to them.
#include "backends/c/interface.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc::gap {

/// For a basic kernel's body, with all that it calls, and the runtime's frames beneath it.
int64_t worker_stack(ir::Statements body);

/// For the frames of a launch, which lie beneath a basic kernel's on the master. `fields` is the most that one of its
/// basic kernels has, and `strides` the most that a buffer of the module has.
int64_t launcher_stack(const KernelInterface& interface, int64_t fields, int64_t strides);

} // namespace kgenc::gap
