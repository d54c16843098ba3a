#pragma once
// Chooses a stage's plans from its access pattern.
#include "backends/gpu/plan.hpp"
#include "backends/tuning.hpp"

namespace kgenc::gpu {

/// How many plans a stage may have, since each costs time to compile.
enum class Choice : uint8_t {
    All,
    Fast,   ///< only those with conditions of their own; another stage's plans follow them
    Kept,   ///< the same, for a stage with ranges
    Spread, ///< one, for few points with long ranges
    Jammed, ///< those for a stage that `jam_points` gave
    Merge,  ///< one, for the totals of a Split
};

struct StagePlans {
    ir::Foreach stage; ///< as shape_stage gives it, which is what the plans refer to
    std::vector<Plan> plans;
};

/// `stage` is as `split_stages` left it.
StagePlans plan_stage(const ir::Kernel& kernel, const ir::Foreach& stage, const KnobValues& knobs, Choice choice);

} // namespace kgenc::gpu
