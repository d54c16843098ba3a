#include "backends/gpu/planner.hpp"

#include "backends/gpu/bins.hpp"
#include "backends/gpu/kept_rows.hpp"
#include "backends/gpu/records.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/tilings.hpp"
#include "backends/gpu/transposes.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/fold_axes.hpp"
#include "codegen/passes/jam_points.hpp"
#include "codegen/passes/pack_records.hpp"
#include "codegen/passes/split_reduction.hpp"
#include "codegen/passes/tile_loops.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::gpu {

using namespace ir;

namespace {

constexpr int64_t default_group = 256;

const char* suffix_of(Schedule schedule) {
    switch (schedule) {
    case Schedule::Points:
    case Schedule::Records: return "";
    case Schedule::Folded: return "_dense";
    case Schedule::Packed: return "_packed";
    case Schedule::Turned: return "_turned";
    case Schedule::Jammed: return "_wide";
    case Schedule::Bins: return "_bins";
    case Schedule::Teams: return "_teams";
    case Schedule::Kept: return "_kept";
    case Schedule::Split: return "_parts";
    default: return "_spread";
    }
}

class Planner {
public:
    Planner(const Kernel& kernel, const Foreach& original, const KnobValues& knobs, Choice choice)
        : kernel(kernel), original(original), stage(shape_stage(original)), knobs(knobs), choice(choice),
          changing(changing_in(stage)) {}

    StagePlans run() {
        if (has_ranges(stage.body))
            plan_ranges();
        else
            plan_points();
        return {std::move(stage), std::move(plans)};
    }

private:
    const Kernel& kernel;
    const Foreach& original;
    Foreach stage;
    const KnobValues& knobs;
    Choice choice;
    VarSet changing;
    std::vector<Plan> plans;

    Plan& add(Schedule schedule, Suits suits = Suits::Always, int64_t threshold = 0) {
        return plans.emplace_back(Plan{.schedule = schedule,
                                       .suffix = suffix_of(schedule),
                                       .suits = suits,
                                       .threshold = threshold,
                                       .group = knob(knobs, "group", default_group),
                                       .tiling = plain_tiling(stage.axes, stage.body)});
    }

    /// A thread a point, which is valid at any size.
    Plan& add_general() {
        Plan& plan = add(Schedule::Points);
        if (plans.size() > 1) plan.suffix = "_plain";
        return plan;
    }

    /// Unless it `is_main`, it serves only buffers that are not dense.
    void plan_turned(const Transposition& turned, bool is_main) {
        constexpr int64_t word = 4;
        Plan& plan = add(Schedule::Turned, Suits::LongSides);
        int64_t bytes = 0, written = 1;
        for (const Expr& read : turned.reads) bytes += bytes_of(read->type);
        for (const Var& buffer : buffers_among(written_variables(stage.body)))
            written = std::max<int64_t>(written, bytes_of(buffer->type));
        // A tile's rows are 128 or 256 bytes, and it fits in the shared memory that every device has.

        int64_t read_side = knob(knobs, "read_side", bytes == 1 ? 128 : bytes <= word ? 64 : 32);
        int64_t written_side = knob(knobs, "written_side", bytes == 1 ? 128 : 64);
        while ((read_side + 1) * written_side * bytes > shared_bytes)
            (read_side > written_side ? read_side : written_side) /= 2;
        plan.threshold = bytes == 1 ? 32 : 16;
        plan.narrow = true;
        plan.kept = turned.reads;
        plan.runs[0] = knob(knobs, "vector", std::max<int64_t>(word / bytes, 1));
        plan.runs[1] = knob(knobs, "vector", std::max<int64_t>(word / written, 1));
        plan.tiling = tile_sides(stage.axes.size(), {turned.read_axis, read_side}, {turned.written_axis, written_side});
        Plan shifting = plan;
        if (bytes >= word) plan.group = knob(knobs, "group", 2 * default_group);
        if (!is_main || plan.runs[1] == 1 || plan.runs[1] * 2 > written_side || !turned.written ||
            bytes_of(turned.written->type) != written)
            return;
        // Narrow elements are written in whole words only from aligned places.
        shifting.suffix = "_turned_odd";
        shifting.aligned_place = turned.written;
        // Its threads need more registers for each row.
        shifting.tiling.steps.rbegin()[1].size = std::min<int64_t>(read_side, 64);
        plan.suits = Suits::AlignedRows;
        plans.push_back(std::move(shifting));
    }

    /// Across a range, a thread that takes one narrow element of each row reads too little at a time.
    void plan_jammed() {
        constexpr int64_t word = 4, wide_access = 8;
        Plan& plan = add(Schedule::Jammed);
        const size_t fast = plan.tiling.steps.back().axis;
        int64_t bytes = word;
        for (const Stream& stream : streams_of(stage.axes, stage.body))
            if (stream.along == stage.axes[fast].index && !stream.written) bytes = std::min(bytes, stream.bytes());
        const int64_t points = plan.tiling.steps.back().size = wide_access / bytes;
        if (bytes == word || !std::has_single_bit(static_cast<uint64_t>(bytes)) || !jam_points(stage, fast, points))
            plans.pop_back();
    }

    /// False if no buffer gains from private copies.
    bool plan_bins(const Tiling& tiling, bool narrow) {
        const size_t slices = count_slices(stage);
        const VarSet bins = private_bins(stage, slices);
        if (bins.empty()) return false;
        Plan& plan = add(Schedule::Bins, Suits::ManyPointsABin, 8);
        plan.narrow = narrow;
        plan.tiling = slices == 0 ? tiling : tile_points(std::span(stage.axes).subspan(slices), stage.body, knobs);
        if (slices != 0) plan.tiling.aligns_to = {};
        plan.buffers = bins;
        plan.slices = slices;
        plan.has_twin = plan.tiling.wants_twin && plan.tiling.points() > 1;
        plan.waves = knob(knobs, "waves", 16);
        if (choice != Choice::Fast) add_general();
        return true;
    }

    void plan_loops(Plan& plan) const {
        constexpr int64_t short_loop = 64;
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            if (trip_count(axes_of(stmt)).value_or(largest_size) <= short_loop || !can_tile_loop(stmt)) return;
            if (const int64_t turns = turns_at_once(*stmt.as<For>(), knobs); turns > 1)
                plan.loops[axes_of(stmt)[0].index] = turns;
        });
    }

    void plan_folded(Folds folds) {
        const auto folded = count_slices(stage) == 0 ? fold_axes(original, folds) : std::nullopt;
        if (!folded || (folds == Folds::Sides && folded->divides)) return;
        const Foreach shaped = shape_stage(folded->stage);
        const int64_t vector = tile_points(shaped.axes, shaped.body, knobs).points();
        if (vector > 1 || (!folded->divides && (folds == Folds::Sides || !wide_records(shaped).empty())))
            add(Schedule::Folded, folded->divides ? Suits::AwkwardRows : Suits::Always, vector).folds = folds;
        if (vector == 1 || !folded->divides) return;
        // Without divisions it pays for long rows too, of which a warp would otherwise often hold an end.
        const auto wrapped = tile_points(shaped.axes, shaped.body, knobs).wants_twin
                                 ? fold_axes(original, Folds::Wrapped)
                                 : std::nullopt;
        if (!wrapped || wrapped->divides) return;
        Plan& plan = add(Schedule::Folded, Suits::RaggedRows, vector);
        plan.folds = Folds::Wrapped;
        plan.suffix = "_wrapped";
    }

    void plan_points() {
        const auto turned = choice == Choice::All || choice == Choice::Fast ? find_transposition(stage) : std::nullopt;
        if (choice == Choice::All) plan_folded(turned ? Folds::Sides : Folds::Rows);
        if (turned) plan_turned(*turned, plans.empty());
        const Tiling tiling = turned ? tile_short_sides(stage, turned->written_axis, turned->read_axis)
                                     : tile_points(stage.axes, stage.body, knobs);
        const bool narrow = choice == Choice::Fast ? stage.axes.size() > 1 || divides() || wraps()
                                                   : choice == Choice::All && stage.axes.size() > 1;
        if (choice == Choice::All && plans.empty() && pack_records(stage)) add(Schedule::Packed);
        if (choice != Choice::Spread && plan_bins(tiling, narrow)) return;
        if (const VarSet records = wide_records(stage); !records.empty()) {
            Plan& plan = add(Schedule::Records);
            plan.group = std::min(plan.group, record_group);
            plan.buffers = records;
            return;
        }
        Plan& plan = add(Schedule::Points);
        plan.narrow = narrow;
        plan.tiling = tiling;
        // A group's registers are freed only when its slowest thread ends, which at an edge is late.
        if (!turned && !tiling.is_slight) plan.group = knob(knobs, "group", default_group / 2);
        if (tiling.points() * tiling.repeats == 1) plan_loops(plan);
        const bool dense_is_served = plans[0].schedule != Schedule::Points && plans[0].suits == Suits::Always;
        plan.has_twin = tiling.wants_twin && tiling.points() > 1 && !dense_is_served && choice != Choice::Spread &&
                        (choice != Choice::Fast || !divides());
        if (narrow && choice != Choice::Fast) add_general();
    }

    bool divides() const {
        return contains_expr(stage.body, [](const Expr& expr) {
            return is_division(expr->op) && is_integer(expr->type) && expr->exact;
        });
    }

    bool wraps() const {
        return contains_expr(stage.body, [](const Expr& expr) { return expr->access.border == Border::Wrap; });
    }

    Plan& add_teams(Schedule schedule, bool along_ranges, Suits suits = Suits::Always, int64_t threshold = 0) {
        Plan& plan = add(schedule, suits, threshold);
        const KnobValues few_totals{{"vector", 1}, {"repeats", 4}};
        plan.along_ranges = along_ranges;
        plan.waves = knob(knobs, "waves", along_ranges ? 16 : 4);
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            if (is_range(stmt))
                plan.ranges[axes_of(stmt)[0].index] =
                    tile_range(stmt, stage.axes.empty() || is_known(axes_of(stmt), changing),
                               choice == Choice::Merge ? few_totals : knobs);
        });
        return plan;
    }

    /// For the sizes at which the points alone would leave most of the device idle.
    void plan_few_points(bool along_ranges) {
        const auto aliases = [&](VarSet buffers) { return with_aliases(std::move(buffers), kernel); };
        const bool splits = can_split_range(stage, aliases);
        const bool steered =
            !contains_stmt(stage.body, [](const Stmt& stmt) { return stmt.is<While>() && has_ranges(only(stmt)); });
        const Schedule schedule = splits                             ? Schedule::Split
                                  : choice == Choice::All && steered ? Schedule::Fission
                                                                     : Schedule::Teams;
        Plan& plan = add_teams(schedule, along_ranges, choice == Choice::All ? Suits::FewPoints : Suits::Always);
        constexpr int64_t turns = 4;
        // The costliest range has the smallest tiles, and decides.
        plan.threshold = largest_size;
        for (const auto& [first, tiling] : plan.ranges)
            plan.threshold =
                std::min(plan.threshold, turns * tiling.points() * tiling.repeats * (along_ranges ? plan.group : 1));
        const bool may_be_long = contains_stmt(stage.body, [&](const Stmt& stmt) {
            return is_range(stmt) && trip_count(axes_of(stmt)).value_or(largest_size) >= plan.threshold &&
                   (stage.axes.empty() || !along_ranges || is_known(axes_of(stmt), changing));
        });
        if (choice == Choice::All && (!may_be_long || (along_ranges && schedule == Schedule::Teams))) plans.pop_back();
    }

    void plan_ranges() {
        const bool along_ranges = choice == Choice::Merge || runs_along_ranges(stage.axes, stage.body);
        if (choice == Choice::Merge) {
            add_teams(Schedule::Teams, true).most_lanes = largest_group;
            return;
        }
        if (choice == Choice::All && !along_ranges) plan_jammed();
        if (choice == Choice::Jammed) choice = Choice::All;
        plan_few_points(along_ranges);
        if (choice != Choice::All) return;
        if (!along_ranges) {
            if (stage.axes.size() > 1) add(Schedule::Points).narrow = true;
            add_general();
            return;
        }
        if (const KeptReads reads = kept_reads(stage); !reads.loads.empty() && !stage.axes.empty()) {
            // Spreading suits any size, so it serves the rows that are too long to keep.
            const bool spreads = !plans.empty() && plans[0].schedule == Schedule::Fission;
            const bool iterates = contains_stmt(stage.body, [](const Stmt& stmt) {
                return (stmt.is<While>() || stmt.is<For>()) && has_ranges(only(stmt));
            });
            for (const bool is_long : {false, true}) {
                Plan& plan = add_teams(Schedule::Kept, true);
                plan.narrow = true;
                plan.ranges[reads.axis.index] = tile_kept(reads.loads,
                                                          is_long    ? Row::Long
                                                          : iterates ? Row::Searched
                                                                     : Row::Short,
                                                          knobs);
                plan.kept = reads.loads;
                plan.kept_axis = reads.axis;
                plan.group = knob(knobs, "group", default_group / 2);
                plan.most_lanes = is_long ? largest_group : default_group;
                if (is_long) plan.suffix = "_kept_long";
                plan.has_twin = !is_long && !iterates;
            }
            if (spreads) {
                plans[0].suits = Suits::Always;
                std::rotate(plans.begin(), plans.begin() + 1, plans.end());
                return;
            }
        }
        // A thread a point is the general plan wherever long ranges have a plan of their own.
        const bool has_fallback = !stage.axes.empty() && !plans.empty() && plans[0].suits == Suits::FewPoints;
        Plan& teams = add_teams(Schedule::Teams, true, has_fallback ? Suits::LongRanges : Suits::Always,
                                knob(knobs, "short", 16));
        teams.narrow = has_fallback;
        teams.has_twin = std::ranges::any_of(teams.ranges, [](const auto& range) { return range.second.wants_twin; });
        if (has_fallback) add_general();
    }
};

} // namespace

StagePlans plan_stage(const Kernel& kernel, const Foreach& stage, const KnobValues& knobs, Choice choice) {
    return Planner(kernel, stage, knobs, choice).run();
}

std::vector<Knob> knobs_of(const Kernel& kernel) {
    std::map<std::string, std::vector<int64_t>> offered{{"group", {64, 128, 256}}};
    Block body = kernel.body;
    for_each_stage(body, [&](Stmt& stage) {
        const std::vector<Plan> plans = plan_stage(kernel, *stage.as<Foreach>(), {}, Choice::All).plans;
        if (plans.size() > 1) offered["plan"] = {0, 1, 2, 3, 4};
        for (const Plan& plan : plans) {
            offered["vector"] = {1, 2, 4, 8, 16};
            const auto& steps = plan.tiling.steps;
            const bool has_window = std::ranges::any_of(
                plan.ranges, [](const auto& range) { return range.second.points() > range.second.steps.back().size; });
            if (plan.schedule == Schedule::Turned) {
                offered["read_side"] = offered["written_side"] = {32, 64, 128, 256};
            } else if (has_window ||
                       (steps.size() > 1 && plan.tiling.points() * steps.back().block > steps.back().size)) {
                offered["rows"] = {1, 2, 4, 8, 16};
                offered["block"] = {1, 4, 8, 16, 32, 4096, 16384};
                if (steps.size() > 2) offered["planes"] = {1, 2, 4, 8};
            } else if (plan.narrow || plans.size() == 1 || !plan.ranges.empty()) {
                offered["repeats"] = {1, 2, 4, 8};
            }
            if (plan.schedule == Schedule::Split || plan.schedule == Schedule::Bins)
                offered["waves"] = {1, 2, 3, 4, 6, 8, 16, 64};
            if (plan.schedule == Schedule::Bins) offered["group"] = {64, 128, 256, 512, 1024};
            if (!plan.loops.empty()) offered["turns"] = {1, 4, 8, 16, 32};
            if (plan.tiling.registers != 0) offered["registers"] = {0, 64, 72, 80};
            if (plan.suits == Suits::LongRanges) offered["short"] = {0, 8, 16, 32};
        }
    });
    std::vector<Knob> knobs;
    for (auto& [name, values] : offered) knobs.push_back({name, std::move(values)});
    return knobs;
}

} // namespace kgenc::gpu
