#include "backends/gpu/gpu.hpp"

#include "backends/gpu/planner.hpp"
#include "backends/gpu/short_rows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/inline_producers.hpp"
#include "codegen/passes/prepare.hpp"
#include "codegen/passes/wide_columns.hpp"
#include "parser/text.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

std::string tile_text(const Tiling& tiling, std::span<const Axis> axes) {
    std::vector<std::string> sides;
    for (const Tiling::Step& step : tiling.steps)
        if (step.size > 1) sides.push_back(fmt::format("{} along {}", step.size, axes[step.axis].index->name));
    std::string text = sides.empty() ? "one point" : "a tile of " + join(sides, " by ");
    if (tiling.repeats > 1) text += fmt::format(", {} at a time", tiling.repeats);
    return text;
}

int64_t most_keepers(const Plan& plan) { return plan.most_threads() / (plan.along_ranges ? 1 : least_columns); }

std::string work_text(const Plan& plan, const Foreach& stage) {
    const auto names = [](const auto& variables) {
        return join(variables, ", ", [](const Var& each) { return each->name; });
    };
    VarSet kept;
    for (const Expr& read : plan.kept) kept.insert(read->variable);
    for (const Sweep& sweep : plan.sweeps)
        for (const Expr& place : sweep.places) kept.insert(place->variable);
    for (const OwnRow& row : plan.rows) kept.insert(row.buffer);
    switch (plan.schedule) {
    case Schedule::Points:
        return (stage.axes.empty() ? "one thread" : "a thread takes " + tile_text(plan.tiling, stage.axes)) +
               join(plan.loops, "", [](const auto& loop) {
                   return fmt::format(", and {} turns of {} at once", loop.second, loop.first->name);
               });
    case Schedule::Linked:
        return fmt::format("a thread takes {}, and writes with its neighbour's help",
                           tile_text(plan.tiling, stage.axes));
    case Schedule::Records:
        return fmt::format("a thread takes one point, and a group writes its records of {} as one row",
                           names(plan.buffers));
    case Schedule::Joined:
        if (plan.joined == Choice::Kept)
            return "neighbouring dimensions are joined into a row that a team keeps in registers, if it can";
        return fmt::format("as below, but neighbouring dimensions are joined into one {}",
                           plan.joined == Choice::Fast ? "side" : "range");
    case Schedule::Widened:
        return fmt::format("{} rows are taken as one, and their totals are merged afterwards", joined_rows);
    case Schedule::Folded:
        return fmt::format("the buffers' rows are joined into one{}, and a thread takes {} points",
                           plan.folds == Folds::Wrapped ? ", round which a shared row wraps" : "", plan.threshold);
    case Schedule::Packed: return "as below, but a short last dimension is moved as part of a long row";
    case Schedule::Turned:
        return fmt::format("a group turns {} by {} points of {} round in shared memory{}",
                           plan.tiling.steps.back().size, plan.tiling.steps.rbegin()[1].size, names(kept),
                           plan.aligned_place ? ", and aligns each row that it writes" : "");
    case Schedule::Staged:
        return fmt::format("a group moves its points' rows of {} through shared memory, and a thread takes one point",
                           names(kept));
    case Schedule::Banded:
        return fmt::format("a group moves a band of {} through shared memory, and a thread takes {}", names(kept),
                           tile_text(plan.tiling, stage.axes));
    case Schedule::Swept:
        return fmt::format("a group moves {} rows of {} through shared memory, {} turns of {} at a time",
                           plan.tiling.points(), names(kept), plan.tiling.turns,
                           axes_of(stage.body[plan.sweeps[0].loop])[0].index->name);
    case Schedule::Jammed:
        return fmt::format("a thread takes {} neighbouring points, and any that are left over go as below",
                           plan.tiling.points());
    case Schedule::Abreast:
        return fmt::format("a thread takes {} through its loops together{}", tile_text(plan.tiling, stage.axes),
                           plan.tiling.turns > 1 ? fmt::format(", {} turns at once", plan.tiling.turns) : "");
    case Schedule::Bins:
        return fmt::format("a group combines into its own copies of {}, and a thread takes {}",
                           (plan.slices == 0 ? "" : "a slice of ") + names(plan.buffers),
                           tile_text(plan.tiling, std::span(stage.axes).subspan(plan.slices)));
    case Schedule::Teams:
        return fmt::format("a team of 1 to {} threads shares each point's ranges", plan.most_threads());
    case Schedule::Kept:
        return fmt::format("a team of 1 to {} threads keeps its {} of {} in registers", most_keepers(plan),
                           plan.along_ranges ? "row" : "column", names(kept));
    case Schedule::Parted: return "each buffer is reduced by a stage of its own, along its own axes";
    case Schedule::Split: return "many teams share each point's range, and any totals are merged afterwards";
    default: return "each range becomes a stage of its own, spread over the device";
    }
}

std::string condition_text(const Plan& plan) {
    std::vector<std::string> parts;
    if (plan.schedule == Schedule::Folded || plan.schedule == Schedule::Joined)
        parts.emplace_back("the buffers are dense");
    if (plan.schedule == Schedule::Widened)
        parts.push_back(fmt::format("many dense rows have at most {} bytes, and no multiple of {} columns",
                                    plan.threshold, plan.tiling.points()));
    if (plan.channels) parts.push_back(fmt::format("{} is {}", plan.channels->name, plan.threshold));
    if (plan.schedule == Schedule::Packed) parts.emplace_back("the short rows are dense");
    if (plan.schedule == Schedule::Linked) parts.emplace_back("written rows are not aligned");
    if (plan.schedule == Schedule::Banded) parts.emplace_back("a dense band fits in shared memory");
    if (plan.schedule == Schedule::Bins) parts.emplace_back("the bins fit in shared memory");
    if (plan.schedule == Schedule::Kept) {
        const Tiling& row = plan.ranges.at(plan.kept_axis.index);
        parts.push_back(
            fmt::format("{} <= {}", to_text(plan.kept_axis.end), row.points() * row.repeats * most_keepers(plan)));
    }

    if (plan.suits == Suits::AlignedRows)
        parts.push_back(fmt::format("both sides have {} points or more, the written one a multiple of {}",
                                    plan.threshold, plan.aligned_unit));

    if (plan.suits == Suits::ShortSide) parts.push_back(fmt::format("its rows have under {} points", plan.threshold));
    if (plan.suits == Suits::LongRows) parts.push_back(fmt::format("rows have {} points or more", plan.threshold));
    if (plan.suits == Suits::LongSides)
        parts.push_back(fmt::format("both sides have {} points or more", plan.threshold));
    if (plan.suits == Suits::AwkwardRows)
        parts.push_back(fmt::format("rows are short and no multiple of {}", plan.threshold));
    if (plan.suits == Suits::RaggedRows)
        parts.push_back(
            fmt::format("rows are under {} long and no multiple of {}", longest_ragged_row, plan.threshold));
    if (plan.suits == Suits::ManyPointsABin)
        parts.push_back(fmt::format("there are {} points or more to a bin", plan.threshold));
    if (plan.suits == Suits::ShortRows)
        parts.push_back(fmt::format("many dense rows are no multiple of 16 bytes, and a point has {} bytes at most",
                                    held_bytes / least_short_rows));
    if (plan.suits == Suits::ManyTiles)
        parts.push_back(fmt::format("there is a tile for every {} of the device's threads", plan.threshold));
    if (plan.suits == Suits::CachedRows)
        parts.push_back(fmt::format("rows have at most {} points, or fewer if there are few rows", plan.threshold));
    if (plan.suits == Suits::LongRanges) parts.push_back(fmt::format("a range is longer than {}", plan.threshold));
    if (plan.suits == Suits::FewThreads || plan.suits == Suits::FewPoints)
        parts.emplace_back("the points cannot fill the device");
    if (plan.suits == Suits::FewPoints) parts.back() += fmt::format(" and a range has {} or more", plan.threshold);
    if (plan.narrow) parts.emplace_back("sizes and strides are below 2^30");
    return parts.empty() ? "" : "if " + join(parts, ", and ");
}

std::string stages_text(const Kernel& kernel, const KnobValues& knobs) {
    std::string text;
    Block body = kernel.body;
    int number = 0;
    for_each_stage(body, [&](Stmt& stmt) {
        number++;
        const auto axis_text = [](const Axis& axis) {
            return fmt::format("{} : {}{}", axis.index->name,
                               is_constant(axis.begin, 0) ? "" : to_text(axis.begin) + " .. ", to_text(axis.end));
        };
        text += fmt::format("stage {}{}, {}{}\n", number,
                            stmt.location.file ? " (" + stmt.location.file_and_line() + ")" : "",
                            axes_of(stmt).empty() ? "one point" : "over " + join(axes_of(stmt), ", ", axis_text),
                            in_place_note(kernel, number));
        const StagePlans planned = plan_stage(kernel, *stmt.as<Foreach>(), knobs, Choice::All);
        for (const Plan& plan : planned.plans) {
            const std::string condition = condition_text(plan);
            const std::string lead = !condition.empty()                  ? condition
                                     : plan.schedule == Schedule::Jammed ? "first"
                                     : planned.plans.size() > 1          ? "otherwise"
                                                                         : "always";
            text += fmt::format("  {}: {}\n", lead,
                                work_text(plan, planned.stage) +
                                    (plan.has_twin ? "; leaner where tiles are whole and aligned" : ""));
        }
    });
    return text.empty() ? "nothing is launched\n" : text;
}

} // namespace

std::string explain(const Kernel& kernel, const GenerateOptions& options, std::string_view target) {
    const Kernel prepared = prepare({{kernel}}).kernels[0];
    std::string text = stages_text(prepared, options.knobs);
    for (const TunedPlan& tuned : options.tuning)
        if (tuned.target == target && tuned.kernel == kernel.name)
            text += fmt::format("tuned for {}:\n{}", tuned.device, stages_text(prepared, tuned.knobs));
    return text;
}

} // namespace kgenc::gpu
