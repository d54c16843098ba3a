#pragma once
#include "backends/target.hpp"
#include "codegen/passes/address.hpp"

#include <future>

namespace kgenc {

/// A module, its options, and the work on it that several targets need. Each piece is done once, by the first target
/// to ask for it, and targets may ask from different threads.
class Compilation {
public:
    /// Both must outlive it.
    Compilation(const ir::Module& module, const GenerateOptions& options);
    Compilation(const Compilation&) = delete;

    const ir::Module& module;
    const GenerateOptions& options;
    /// As `prepare` gives it.
    const ir::Module prepared;

    // These take a kernel's position in the module.
    /// Has the kernel's own buffers already, so that all its schedules agree on them.
    ir::FlatBuffers buffers(size_t kernel) const { return kernels[kernel].buffers; }
    /// As `gpu::schedule` gives it, with the options' knobs.
    ir::Block gpu_schedule(size_t kernel) const;
    /// As `cpu::Scheduler` gives it.
    ir::Block cpu_schedule(size_t kernel) const;

    /// These work out every kernel's ahead of the targets, and keep any error for the one that asks.
    void schedule_for_gpu() const;
    void schedule_for_cpu() const;

private:
    struct Shared {
        ir::FlatBuffers buffers;
        std::shared_future<ir::Block> gpu, cpu;
    };
    std::vector<Shared> kernels;
};

} // namespace kgenc
