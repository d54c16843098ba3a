#include "backends/gpu/knobs.hpp"

#include "backends/gpu/planner.hpp"
#include "codegen/passes/carry_locals.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

int64_t knob(const KnobValues& knobs, const std::string& name, int64_t otherwise) {
    const auto found = knobs.find(name);
    return found == knobs.end() ? otherwise : found->second;
}

std::vector<Knob> knobs_of(const Kernel& kernel) {
    std::map<std::string, std::vector<int64_t>> offered{{"group", {64, 128, 256}}};
    Block body = kernel.body;
    for_each_stage(body, [&](Stmt& stage) {
        const std::vector<Plan> plans = plan_stage(kernel, *stage.as<Foreach>(), {}, Choice::All).plans;
        while (plans.size() > 1 && offered["plan"].size() <= plans.size())
            offered["plan"].push_back(std::ssize(offered["plan"]));
        for (const Plan& plan : plans) {
            offered["vector"] = {1, 2, 4, 8, 16};
            if (plan.schedule == Schedule::Staged || plan.schedule == Schedule::Banded ||
                plan.schedule == Schedule::Swept)
                continue;
            const auto& steps = plan.tiling.steps;
            const bool has_window = std::ranges::any_of(
                plan.ranges, [](const auto& range) { return range.second.points() > range.second.steps.back().size; });
            if (plan.schedule == Schedule::Turned) {
                offered["read_side"] = offered["written_side"] = {32, 64, 128, 256};
            } else if (has_window || (steps.size() > 1 && plan.tiling.points() > steps.back().size)) {
                offered["rows"] = {1, 2, 4, 8, 16};
                offered["block"] = {1, 4, 8, 16, 32};
                if (steps.size() > 2) offered["planes"] = {1, 2, 4, 8};
            } else if (plan.narrow || plans.size() == 1 || !plan.ranges.empty()) {
                offered["repeats"] = {1, 2, 4, 8};
            }
            if (plan.schedule == Schedule::Split || plan.schedule == Schedule::Bins)
                offered["waves"] = {1, 2, 3, 4, 6, 8, 16, 64};
            if (plan.schedule == Schedule::Bins) offered["group"] = {64, 128, 256, 512, 1024};
            if (!plan.loops.empty() || plan.tiling.turns > 1) offered["turns"] = {1, 4, 8, 16, 32};
            if (plan.tiling.registers != 0) offered["registers"] = {0, 64, 72, 80};
            if (plan.suits == Suits::LongRanges) offered["short"] = {0, 8, 16, 32};
        }
    });
    std::vector<Knob> knobs;
    for (auto& [name, values] : offered) knobs.push_back({name, std::move(values)});
    return knobs;
}

} // namespace kgenc::gpu
