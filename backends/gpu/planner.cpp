#include "backends/gpu/planner.hpp"

#include "backends/gpu/planning.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/short_rows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/gather_combines.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

const char* suffix_of(Schedule schedule) {
    switch (schedule) {
    case Schedule::Points:
    case Schedule::Records: return "";
    case Schedule::Linked: return "_odd";
    case Schedule::Joined:
    case Schedule::Folded: return "_dense";
    case Schedule::Packed: return "_packed";
    case Schedule::Turned: return "_turned";
    case Schedule::Staged: return "_short";
    case Schedule::Banded: return "_band";
    case Schedule::Swept: return "_swept";
    case Schedule::Jammed: return "_wide";
    case Schedule::Widened: return "_rows";
    case Schedule::Abreast: return "_abreast";
    case Schedule::Bins: return "_bins";
    case Schedule::Teams: return "_teams";
    case Schedule::Kept: return "_kept";
    case Schedule::Parted: return "_apart";
    case Schedule::Split: return "_parts";
    default: return "_spread";
    }
}

} // namespace

Planning::Planning(const Kernel& kernel, const Foreach& original, const KnobValues& knobs, Choice choice)
    : kernel(kernel), original(original), stage(shape_stage(original)), knobs(knobs),
      choice(choice == Choice::Jammed ? Choice::All
             : choice == Choice::Wide ? Choice::Spread
                                      : choice),
      is_jammed(choice == Choice::Jammed || choice == Choice::Wide), changing(changing_in(stage)) {}

StagePlans Planning::run() {
    if (choice == Choice::All && !part_combines(original).empty())
        add(Schedule::Parted);
    else if (has_ranges(stage.body))
        plan_ranges();
    else
        plan_points();
    return {std::move(stage), std::move(plans)};
}

Plan Planning::new_plan(Schedule schedule, Suits suits, int64_t threshold) const {
    return {.schedule = schedule,
            .suffix = suffix_of(schedule),
            .suits = suits,
            .threshold = threshold,
            .group = knob(knobs, "group", default_group),
            .tiling = plain_tiling(stage.axes, stage.body)};
}

Plan& Planning::add(Schedule schedule, Suits suits, int64_t threshold) {
    return plans.emplace_back(new_plan(schedule, suits, threshold));
}

Plan& Planning::add_general() {
    Plan& plan = add(Schedule::Points);
    if (plans.size() > 1) plan.suffix = "_plain";
    return plan;
}

void Planning::plan_staged() {
    std::vector<OwnRow> rows = own_rows(stage);
    if (stage.axes.empty() || !may_be_short(rows) || contains<While>(stage.body)) return;
    Plan& plan = add(Schedule::Staged, Suits::ShortRows, 8);
    plan.narrow = true;
    plan.group = knob(knobs, "group", default_group / 2);
    plan.tiling = ordered_tiling(stage.axes.size(), stage.axes.size() - 1);
    plan.rows = std::move(rows);
}

void Planning::add_abreast(const AbreastTile& tile) {
    Plan& plan = add(Schedule::Abreast, Suits::ManyTiles, tile.shares ? 16 : 2);
    plan.narrow = true;
    plan.group = knob(knobs, "group", default_group / 2);
    plan.tiling = tile.tiling;
}

StagePlans plan_stage(const Kernel& kernel, const Foreach& stage, const KnobValues& knobs, Choice choice) {
    return Planning(kernel, stage, knobs, choice).run();
}

} // namespace kgenc::gpu
