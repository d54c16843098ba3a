#include "backends/gpu/schedule.hpp"

#include "backends/gpu/abreast_points.hpp"
#include "backends/gpu/bands.hpp"
#include "backends/gpu/bins.hpp"
#include "backends/gpu/planner.hpp"
#include "backends/gpu/points.hpp"
#include "backends/gpu/records.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/short_rows.hpp"
#include "backends/gpu/swept_rows.hpp"
#include "backends/gpu/teams.hpp"
#include "backends/gpu/tilings.hpp"
#include "backends/gpu/transposes.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/fold_axes.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/jam_points.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/pack_records.hpp"
#include "codegen/passes/split_stages.hpp"
#include "codegen/passes/wide_columns.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

class Scheduler {
public:
    Scheduler(const Kernel& kernel, const KnobValues& knobs, FlatBuffers& buffers)
        : kernel(kernel), knobs(knobs), buffers(buffers) {}

    /// With several stages, their names are numbered.
    Block run(Block host, const std::string& prefix, Choice choice) {
        int stages = 0, number = 0;
        for_each_stage(host, [&](Stmt&) { stages++; });
        rewrite_stages(host, [&](const Foreach& stage, Block& out) {
            const std::string name = stages > 1 ? prefix + "_" + std::to_string(++number) : prefix;
            append(out, choose(attempts_at(stage, name, choice)));
        });
        return host;
    }

private:
    const Kernel& kernel;
    const KnobValues& knobs;
    FlatBuffers& buffers;

    static Block choose(std::vector<Attempt> attempts) {
        Block rest;
        for (size_t k = attempts.size(); k-- > 0;) {
            Attempt& attempt = attempts[k];
            append_if(attempt.before, both(attempt.is_valid, attempt.suits), std::move(attempt.work), std::move(rest));
            rest = std::move(attempt.before);
        }
        return rest;
    }

    static bool has_ragged_rows(Suits suits) { return suits == Suits::AwkwardRows || suits == Suits::RaggedRows; }

    static Expr rows_suit(const Plan& plan, const Expr& length) {
        if (!has_ragged_rows(plan.suits)) return boolean(true);
        const int64_t longest = plan.suits == Suits::RaggedRows ? longest_ragged_row : plan.long_row * plan.threshold;
        return both(unequal(length % plan.threshold, 0), less(length, longest));
    }

    static Expr suits(const Plan& plan, const Foreach& stage) {
        if (plan.schedule == Schedule::Folded) return boolean(true);
        if (plan.condition) return plan.condition;
        if (plan.suits == Suits::LongRanges) return less(plan.threshold, longest_range(stage, plan));
        if (has_ragged_rows(plan.suits)) return rows_suit(plan, length_of(stage.axes[plan.tiling.steps.back().axis]));
        if (plan.suits != Suits::FewThreads && plan.suits != Suits::FewPoints) return boolean(true);
        const bool has_teams = plan.suits == Suits::FewPoints && plan.along_ranges;
        const Expr are_few = less(points_of(stage.axes) * (has_teams ? plan.group : 2), device_threads());
        if (plan.suits == Suits::FewThreads) return are_few;
        const Expr is_long = at_least(longest_range(stage, plan), plan.threshold);
        return stage.axes.empty() ? is_long : both(are_few, is_long);
    }

    std::vector<Attempt> fold(const Plan& plan, const Foreach& stage, const std::string& name) {
        FoldedStage folded = fold_axes(stage, plan.folds).value_or(FoldedStage{});
        buffers.alias(folded.buffers);
        std::vector<Attempt> attempts = attempts_at(folded.stage, name + plan.suffix, Choice::Fast);
        const Expr suits = rows_suit(plan, folded.row_length);
        for (Attempt& attempt : attempts) {
            attempt.is_valid = both(folded.is_dense, attempt.is_valid);
            attempt.suits = both(attempt.suits, suits);
        }
        attempts[0].before.insert(attempts[0].before.begin(), folded.sizes.begin(), folded.sizes.end());
        return attempts;
    }

    std::vector<Attempt> join(const Plan& plan, const Foreach& stage, const std::string& name) {
        const JoinedStage joined = join_axes(stage).value_or(JoinedStage{});
        buffers.alias(joined.buffers);
        std::vector<Attempt> attempts = attempts_at(joined.stage, name + plan.suffix, plan.joined);
        for (Attempt& attempt : attempts) attempt.is_valid = both(joined.is_dense, attempt.is_valid);
        if (!attempts.empty())
            attempts[0].before.insert(attempts[0].before.begin(), joined.sizes.begin(), joined.sizes.end());
        return attempts;
    }

    std::vector<Attempt> pack(const Plan& plan, const Foreach& stage, const std::string& name) {
        const PackedStage fixed =
            plan.channels ? fix_size(stage, plan.channels, plan.threshold) : PackedStage{stage, boolean(true)};
        buffers.alias(fixed.buffers);
        const PackedStage packed =
            pack_records(plan.channels ? shape_stage(fixed.stage) : stage).value_or(PackedStage{});
        buffers.alias(packed.buffers);
        std::vector<Attempt> attempts = attempts_at(packed.stage, name + plan.suffix, Choice::Fast);
        for (Attempt& attempt : attempts)
            attempt.is_valid = both(both(fixed.is_dense, packed.is_dense), attempt.is_valid);
        return attempts;
    }

    /// Takes most of the stage's points, and leaves it the rest.
    Block jam(const Plan& plan, Foreach& stage, const std::string& name, Choice choice) {
        const size_t axis = plan.tiling.steps.back().axis;
        const JammedStage jammed = jam_points(stage, axis, plan.tiling.points()).value_or(JammedStage{});
        buffers.alias(jammed.buffers);
        stage.axes[axis].begin = jammed.end;
        return run({jammed.stage}, name + plan.suffix, choice);
    }

    /// The `others` are for the points that are left over.
    Attempt jam_most(const Plan& plan, std::span<const Plan> others, const Foreach& stage, Foreach shaped,
                     const std::string& name) {
        Block work = jam(plan, shaped, name, Choice::Jammed);
        const Axis& rest = shaped.axes[plan.tiling.steps.back().axis];
        append_if(work, less(rest.begin, rest.end), choose(attempts_by(others, stage, shaped, name, false)));
        return {{}, boolean(true), boolean(true), std::move(work)};
    }

    Attempt widen(const Plan& plan, const Foreach& stage, const std::string& name) {
        WideColumns wide = widen_columns(stage, plan.threshold).value_or(WideColumns{});
        buffers.alias(wide.buffers);
        buffers.set_row_strides(wide.row_strides);
        Block work = std::move(wide.partials);
        append(work, jam(plan, wide.stage, name, Choice::Wide));
        append(work, run({wide.totals}, name + plan.suffix + "_totals", Choice::Merge));
        return {std::move(wide.sizes), wide.is_valid, boolean(true), std::move(work)};
    }

    Attempt carry_out(const Plan& plan, const Foreach& stage, const std::string& name, bool is_twin) {
        const std::string own = name + plan.suffix + (is_twin ? "_even" : "");
        LaunchWriter launch(plan, own, buffers, is_twin);
        switch (plan.schedule) {
        case Schedule::Linked: return run_linked(stage, launch);
        case Schedule::Turned: return run_turned(stage, launch);
        case Schedule::Records: return run_records(stage, launch);
        case Schedule::Staged: return run_staged(stage, launch);
        case Schedule::Banded: return run_banded(stage, launch);
        case Schedule::Swept: return run_swept(stage, launch);
        case Schedule::Abreast: return run_points_abreast(stage, launch);
        case Schedule::Bins: return run_bins(stage, launch);
        case Schedule::Teams:
        case Schedule::Kept: return run_teams(kernel, stage, launch);
        case Schedule::Fission: return {{}, boolean(true), boolean(true), run(split_stage(stage), own, Choice::Spread)};
        case Schedule::Split: {
            Block finish;
            Attempt attempt = run_split(kernel, stage, launch, finish);
            append(attempt.work, run(std::move(finish), (is_twin ? own : name) + "_merge", Choice::Merge));
            return attempt;
        }
        default: return run_points(stage, launch);
        }
    }

    std::vector<Attempt> attempts_at(const Foreach& stage, const std::string& name, Choice choice) {
        StagePlans planned = plan_stage(kernel, stage, knobs, choice);
        std::vector<Plan>& plans = planned.plans;
        // The knob "plan" asks for the one of that number, from 1, wherever it is valid.
        const int64_t forced = choice == Choice::All ? std::min(knob(knobs, "plan", 0), std::ssize(plans)) : 0;
        if (forced > 0) plans.erase(plans.begin(), plans.begin() + forced - 1);
        return attempts_by(plans, stage, planned.stage, name, forced > 0);
    }

    /// With `insists`, the first plan is taken whatever the sizes.
    std::vector<Attempt> attempts_by(std::span<const Plan> plans, const Foreach& stage, const Foreach& shaped,
                                     const std::string& name, bool insists) {
        std::vector<Attempt> attempts;
        for (const Plan& plan : plans) {
            const size_t first = attempts.size();
            if (plan.schedule == Schedule::Jammed) {
                attempts.push_back(jam_most(plan, plans.subspan(&plan - plans.data() + 1), stage, shaped, name));
                break;
            }
            if (plan.schedule == Schedule::Widened)
                attempts.push_back(widen(plan, shaped, name));
            else if (plan.schedule == Schedule::Folded)
                for (Attempt& attempt : fold(plan, stage, name)) attempts.push_back(std::move(attempt));
            else if (plan.schedule == Schedule::Joined)
                for (Attempt& attempt : join(plan, shaped, name)) attempts.push_back(std::move(attempt));
            else if (plan.schedule == Schedule::Parted)
                attempts.push_back(
                    {{}, boolean(true), boolean(true), run(part_combines(stage), name + plan.suffix, Choice::All)});
            else if (plan.schedule == Schedule::Packed)
                for (Attempt& attempt : pack(plan, shaped, name)) attempts.push_back(std::move(attempt));
            else
                for (const bool is_twin : {true, false})
                    if (plan.has_twin || !is_twin) attempts.push_back(carry_out(plan, shaped, name, is_twin));
            for (size_t k = first; k < attempts.size(); k++)
                attempts[k].suits =
                    insists && first == 0 ? boolean(true) : both(attempts[k].suits, suits(plan, shaped));
        }
        return attempts;
    }
};

} // namespace

Block schedule(const Kernel& kernel, const KnobValues& knobs, FlatBuffers buffers) {
    Block host;
    for (const Var& temp : kernel.temps) host.emplace_back(Declare{.variable = temp, .zeroed = false});
    append(host, Scheduler(kernel, knobs, buffers).run(kernel.body, "", Choice::All));
    buffers.flatten(host);
    return host;
}

} // namespace kgenc::gpu
