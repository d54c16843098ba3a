#include "backends/compilation.hpp"

#include "backends/cpu/schedule.hpp"
#include "backends/gpu/schedule.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/prepare.hpp"

namespace kgenc {

Compilation::Compilation(const ir::Module& module, const GenerateOptions& options)
    : module(module), options(options), prepared(ir::prepare(module)), kernels(prepared.kernels.size()) {
    const auto scheduler = std::make_shared<cpu::Scheduler>();
    for (size_t k = 0; k < kernels.size(); k++) {
        for (const ir::Var& argument : prepared.kernels[k].arguments)
            for (const ir::Var& buffer : ir::memory_of(argument)) kernels[k].buffers.of(buffer);
        kernels[k].gpu = std::async(std::launch::deferred, [this, k] {
            return gpu::schedule(prepared.kernels[k], this->options.knobs, buffers(k));
        });
        kernels[k].cpu = std::async(std::launch::deferred, [this, k, scheduler] {
            // The scheduler keeps functions for later kernels, so it takes one kernel at a time.
            if (k > 0) std::shared_future(kernels[k - 1].cpu).wait();
            return scheduler->lower(prepared.kernels[k], buffers(k));
        });
    }
}

ir::Block Compilation::gpu_schedule(size_t kernel) const { return std::shared_future(kernels[kernel].gpu).get(); }

ir::Block Compilation::cpu_schedule(size_t kernel) const { return std::shared_future(kernels[kernel].cpu).get(); }

void Compilation::schedule_for_gpu() const {
    for (const Shared& kernel : kernels) std::shared_future(kernel.gpu).wait();
}

void Compilation::schedule_for_cpu() const {
    for (const Shared& kernel : kernels) std::shared_future(kernel.cpu).wait();
}

} // namespace kgenc
