#pragma once
// The launcher's statements that describe each stage to support/tiling.c, and start its basic kernel on each tile.
#include "backends/gap/basic_kernel.hpp"
#include "codegen/passes/address.hpp"

namespace kgenc::gap {

struct Driver {
    ir::Block body; ///< flattened by `buffers`
    ir::FlatBuffers buffers;
    std::vector<BasicKernel> kernels;
    int64_t least_l1 = 0;
};

/// `kernel` is prepared. Its basic kernels' names start with `launcher`.
Driver drive(const ir::Kernel& kernel, const std::string& launcher, BasicKernelWriter& writer, bool may_fill_tables);

/// The lines for one of the driver's Launch statements.
std::vector<std::string> fork_text(const ir::Launch& launch, const std::vector<std::string>& arguments);

} // namespace kgenc::gap
