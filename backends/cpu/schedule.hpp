#pragma once
// Plans each stage of a kernel for a CPU, and carries the plan out.
#include "codegen/passes/address.hpp"
#include "codegen/passes/lanes.hpp"

namespace kgenc::cpu {

/// A Launch runs `groups` tasks, which threads take `group_size` at a time; with 0, each takes one even share.
class Scheduler {
public:
    /// The launcher's statements for a prepared kernel, flattened: each stage becomes a choice among launches. Their
    /// functions are not yet legalised, and have only the ends of their names.
    ir::Block lower(const ir::Kernel& kernel, ir::FlatBuffers buffers);

private:
    class KernelLowerer;

    ir::LaneFunctions lane_functions;
};

} // namespace kgenc::cpu
