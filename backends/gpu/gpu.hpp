#pragma once
// What the CUDA and OpenCL back ends share.
#include "backends/c/launcher.hpp"
#include "backends/compilation.hpp"

namespace kgenc::gpu {

/// Where a target steps in.
struct Hooks {
    ir::Callback<void(ir::Block&)> device;   ///< on an entry's body, before it is legalised
    ir::Callback<void(ir::Block&)> launcher; ///< on a launcher's body, last
    bool cpu_plans = false;                  ///< the handle's `kg_is_cpu` chooses those of backends/cpu instead
};

/// Everything of a launcher's file that follows its kernels' text. `host.launch` must print each entry with `device`.
/// `calls` is the embedded file that defines the handle's own calls.
std::string launchers_text(const Compilation& compilation, std::string_view target, c::Printer& device,
                           c::Printer& host, const Hooks& hooks, std::string_view calls);

/// For `Target`.
std::string explain(const ir::Kernel& kernel, const GenerateOptions& options, std::string_view target);
std::vector<Knob> knobs(const ir::Kernel& kernel, const GenerateOptions& options);

} // namespace kgenc::gpu
