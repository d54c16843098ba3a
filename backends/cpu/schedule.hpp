#pragma once
// Plans each stage of a kernel for a CPU, and carries the plan out.
#include "codegen/passes/address.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/legalise.hpp"

namespace kgenc::cpu {

/// A Launch runs `groups` tasks, which threads take `group_size` at a time; with 0, each takes one even share.
class Scheduler {
public:
    /// `legaliser` is that of the tasks' dialect.
    explicit Scheduler(ir::Legaliser& legaliser) : legaliser(legaliser) {}

    /// The launcher's statements for a prepared kernel, with flat buffers and a Launch of a legalised function for
    /// each stage. The functions' names start with `prefix`.
    ir::Block lower(const ir::Kernel& kernel, ir::FlatBuffers& buffers, const std::string& prefix);

private:
    class KernelLowerer;

    ir::Legaliser& legaliser;
    ir::LaneFunctions lane_functions;
    ir::FunctionMap captures;
};

/// The stages of a prepared kernel and their plans, as lines of text.
std::string explain_plans(const ir::Kernel& kernel);

} // namespace kgenc::cpu
