#pragma once
// Searches a kernel's plans on one device.
#include "codegen/ir/traverse.hpp"
#include "runner/benchmark.hpp"

namespace kgenc {

struct Candidate {
    KnobValues knobs;
    double seconds = 0;
    std::string rejection; ///< why it may not be used, or empty
};

struct Tuned {
    TunedPlan plan; ///< with no knobs unless it beat the default plan again when both were timed afresh
    double seconds = 0, untuned_seconds = 0;
};

/// Varies one knob at a time until none helps or the time is up, and calls `tried` after each candidate. Every launch
/// starts from a fresh copy of the inputs, and is checked before it is timed. Throws as `benchmark` does.
Tuned tune(const ir::Kernel& kernel, const Inputs& given, const DeviceOptions& options, double most_seconds,
           ir::Callback<void(const Candidate&)> tried);

} // namespace kgenc
