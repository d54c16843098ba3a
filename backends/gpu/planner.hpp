#pragma once
// Chooses a stage's plans from its access pattern.
#include "backends/gpu/plan.hpp"
#include "backends/tuning.hpp"

namespace kgenc::gpu {

struct StagePlans {
    ir::Foreach stage; ///< as shape_stage gives it, which is what the plans refer to
    std::vector<Plan> plans;
};

/// `stage` is as `split_stages` left it.
StagePlans plan_stage(const ir::Kernel& kernel, const ir::Foreach& stage, const KnobValues& knobs, Choice choice);

} // namespace kgenc::gpu
