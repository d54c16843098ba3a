#pragma once
// The statements that read a kernel's argument struct and check it.
#include "backends/c/interface.hpp"
#include "codegen/passes/address.hpp"

namespace kgenc::c {

/// The buffers of the struct, in order: one `kg_region` each.
std::vector<const Field*> buffer_fields(const KernelInterface& interface);

/// Declares the sizes and by-value arguments, from `args`.
ir::Block read_values(const KernelInterface& interface);

/// Fills in `regions` with each buffer's shape. It is safe for any sizes.
ir::Block describe_regions(const KernelInterface& interface);

/// Refuses sizes and dimensions that are out of range.
ir::Block check_sizes(const ir::Kernel& kernel, const KernelInterface& interface);

/// Checks the described `regions`, then declares the flat buffers and their strides.
ir::Block check_buffers(const ir::Kernel& kernel, const KernelInterface& interface, ir::FlatBuffers& buffers);

} // namespace kgenc::c
