#pragma once
// The choices in a plan that a user or the tuner may make instead.
#include "backends/tuning.hpp"
#include "codegen/ir/module.hpp"

namespace kgenc::gpu {

int64_t knob(const KnobValues& knobs, const std::string& name, int64_t otherwise);

/// The knobs that change some plan of a prepared kernel.
std::vector<Knob> knobs_of(const ir::Kernel& kernel);

} // namespace kgenc::gpu
