#include "backends/gpu/kept_rows.hpp"
#include "backends/gpu/launch.hpp"
#include "backends/gpu/planning.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/team_body.hpp"
#include "backends/gpu/teams.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/jam_points.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/split_reduction.hpp"
#include "codegen/passes/wide_columns.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::gpu {

using namespace ir;

namespace {

size_t count_range_axes(const Foreach& stage) {
    size_t count = 0;
    visit_stmts(stage.body, [&](const Stmt& stmt) { count += is_range(stmt) ? axes_of(stmt).size() : 0; });
    return count;
}

/// Larger teams leave fewer points for the cache to hold at once. A range that turns back starts with what it still has
/// of the one before.
void favour_cache(Plan& plan, const Foreach& stage) {
    plan.most_lanes = largest_group;
    bool turns_back = false;
    for (const Stmt& stmt : stage.body) {
        if (!is_range(stmt)) continue;
        Tiling& tiling = plan.ranges.at(axes_of(stmt)[0].index);
        tiling.runs_backwards = turns_back && !needs_order(stmt);
        turns_back = !tiling.runs_backwards;
    }
}

} // namespace

void Planning::plan_widened() {
    // Fewer terms would not make up for a third launch.
    constexpr int64_t row_bytes = 256, least_terms = 1 << 25;
    Plan plan = plans.back();
    const size_t fast = plan.tiling.steps.back().axis;
    const auto wide = fast + 1 == stage.axes.size() ? widen_columns(stage, row_bytes) : std::nullopt;
    if (!wide || !jam_points(wide->stage, fast, plan.tiling.points())) return;
    plan.schedule = Schedule::Widened;
    plan.suffix = new_plan(plan.schedule).suffix;
    plan.threshold = row_bytes;
    const Expr terms = size_product(points_of(stage.axes), points_of(axes_of(stage.body[0])));
    plan.condition = both(unequal(stage.axes[fast].end % plan.tiling.points(), 0), at_least(terms, least_terms));
    if (!is_constant(plan.condition, 0)) plans.insert(plans.end() - 1, std::move(plan));
}

/// One long row is aligned, whatever the width.
void Planning::plan_joined() {
    const auto joined = join_axes(stage);
    if (!joined) return;
    Plan plan = new_plan(Schedule::Joined);
    if (!kept_reads(joined->stage).loads.empty())
        plan.joined = Choice::Kept;
    else if (count_range_axes(joined->stage) < count_range_axes(stage) && can_split())
        plan.joined = Choice::Dense;
    else
        return;
    plans.insert(plans.begin() + std::ranges::count(plans, Schedule::Staged, &Plan::schedule), std::move(plan));
}

bool Planning::can_split() const {
    return can_split_range(stage, [&](VarSet buffers) { return with_aliases(std::move(buffers), kernel); });
}

bool Planning::plan_jammed() {
    constexpr int64_t word = 4, wide_access = 8;
    Plan& plan = add(Schedule::Jammed);
    const size_t fast = plan.tiling.steps.back().axis;
    int64_t bytes = word;
    for (const Stream& stream : streams_of(stage.axes, stage.body))
        if (stream.along == stage.axes[fast].index && !stream.written) bytes = std::min(bytes, stream.bytes());
    const int64_t points = plan.tiling.steps.back().size = wide_access / bytes;
    const bool jams =
        bytes < word && std::has_single_bit(static_cast<uint64_t>(bytes)) && jam_points(stage, fast, points);
    if (jams)
        plan_widened();
    else
        plans.pop_back();
    return jams;
}

Plan& Planning::add_teams(Schedule schedule, bool along_ranges, Suits suits, int64_t threshold) {
    Plan& plan = add(schedule, suits, threshold);
    const KnobValues few_totals{{"vector", 1}, {"repeats", 4}};
    plan.along_ranges = along_ranges;
    // With several totals each, only half of the device's threads have registers.
    plan.waves = knob(knobs, "waves", along_ranges ? 16 : is_jammed ? 2 : 4);
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (!is_range(stmt)) return;
        Tiling& tiling = plan.ranges[axes_of(stmt)[0].index] =
            tile_range(stmt, stage.axes.empty() || most_points(stage, axes_of(stmt), changing),
                       choice == Choice::Merge ? few_totals : knobs);
        // Every range of a spread stage has code of its own, and it mostly computes much.
        if (choice == Choice::Spread && tiling.points() * tiling.repeats > most_kept)
            tiling.repeats = std::max<int64_t>(tiling.repeats / 2, 1);
    });
    return plan;
}

void Planning::plan_few_points(bool along_ranges) {
    const bool splits = can_split(), has_others = choice == Choice::All || choice == Choice::Dense;
    const bool steered =
        !contains_stmt(stage.body, [](const Stmt& stmt) { return stmt.is<While>() && has_ranges(only(stmt)); });
    const Schedule schedule = splits                             ? Schedule::Split
                              : choice == Choice::All && steered ? Schedule::Fission
                                                                 : Schedule::Teams;
    Plan& plan = add_teams(schedule, along_ranges, has_others ? Suits::FewPoints : Suits::Always);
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
    if (has_others && (!may_be_long || (along_ranges && schedule == Schedule::Teams))) plans.pop_back();
}

bool Planning::plan_kept() {
    const KeptReads reads = kept_reads(stage);
    if (reads.loads.empty()) return false;
    const bool iterates = contains_stmt(
        stage.body, [](const Stmt& stmt) { return (stmt.is<While>() || stmt.is<For>()) && has_ranges(only(stmt)); });
    const Row shorter = iterates ? Row::Searched : Row::Short;
    const bool writes_bytes = std::ranges::any_of(buffers_among(written_variables(stage.body)), [&](const Var& buffer) {
        return bytes_of(buffer->type) * buffer->elements() == 1 && buffer->dimensions.size() > stage.axes.size();
    });
    for (const bool is_long : {false, true}) {
        const Tiling tiling = tile_kept(reads.loads, reads.axis, is_long ? Row::Long : shorter, writes_bytes, knobs);
        Plan& plan = add_teams(Schedule::Kept, true);
        plan.narrow = true;
        plan.ranges[reads.axis.index] = tiling;
        plan.kept = reads.loads;
        plan.kept_axis = reads.axis;
        plan.group = knob(knobs, "group", default_group / 2);
        plan.has_twin = !is_long && !iterates;
        if (is_long) plan.suffix = "_kept_long";
        // A thread that is this full already leaves longer rows to more threads. With so much arithmetic a byte, one
        // group alone on a multiprocessor would leave memory idle.
        const bool is_full = !iterates && !is_long && tiling.points() * tiling.repeats >= most_kept;
        plan.most_lanes = is_full ? largest_group / 2 : is_long ? largest_group : default_group;
        if (is_full) break;
    }
    return true;
}

void Planning::plan_cached() {
    // A few rows are over before the launches that would spread them.
    constexpr int64_t longest = 1 << 18, length_a_point = 2048, least_points = 32;
    Plan& plan = add_teams(Schedule::Teams, true, Suits::CachedRows, longest);
    plan.suffix = "_cached";
    plan.narrow = true;
    const Expr points = minimum(maximum(points_of(stage.axes), least_points), longest / length_a_point);
    plan.condition = at_most(longest_range(stage, plan), points * length_a_point);
    favour_cache(plan, stage);
}

void Planning::plan_kept_columns() {
    constexpr int64_t word = 4, longest_run = 8;
    const KeptReads reads = kept_reads(stage, false);
    if (reads.loads.empty() || needs_own_group(stage)) return;
    int64_t registers = 0, bytes = 0;
    for (const Expr& read : reads.loads) {
        registers += (bytes_of(read->type) + word - 1) / word;
        bytes += bytes_of(read->type);
    }
    // A column of a few words is found again in the cache.
    Plan& plan = add_teams(Schedule::Kept, false, Suits::LongRanges,
                           knob(knobs, "short", longest_run * word / std::min(bytes, word)));
    plan.narrow = true;
    const int64_t points = most_kept / static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(registers)));
    const int64_t run = knob(knobs, "vector", std::min(points, longest_run));
    plan.ranges[reads.axis.index] = {.steps = {{0, run}},
                                     .repeats = knob(knobs, "repeats", std::max<int64_t>(points / run, 1))};
    plan.kept = reads.loads;
    plan.kept_axis = reads.axis;
    plan.most_lanes = largest_group;
}

void Planning::plan_ranges() {
    if (choice == Choice::Kept) return void(plan_kept());
    const bool along_ranges = choice == Choice::Merge || runs_along_ranges(stage.axes, stage.body);
    if (choice == Choice::Merge) {
        add_teams(Schedule::Teams, true).most_lanes = largest_group;
        return;
    }
    std::optional<AbreastTile> abreast;
    if (choice == Choice::All && !is_jammed && !along_ranges) {
        abreast = tile_abreast(stage, knobs);
        if (!(abreast && abreast->shares) && plan_jammed()) abreast.reset();
    }

    if (choice == Choice::All && !along_ranges && plans.empty()) plan_kept_columns();
    plan_few_points(along_ranges);
    if (choice != Choice::All && (choice != Choice::Dense || !along_ranges || stage.axes.empty())) return;
    if (!along_ranges) {
        if (abreast) add_abreast(*abreast);
        if (stage.axes.size() > 1 && !(abreast && abreast->shares)) add(Schedule::Points).narrow = true;
        add_general();
        return;
    }
    // Spreading suits any size, so it serves the rows that are too long to keep.
    const bool spreads = !plans.empty() && plans[0].schedule == Schedule::Fission;
    const size_t others = plans.size();
    plan_staged();
    if (!plan_kept()) {
        std::rotate(plans.begin(), plans.begin() + static_cast<ptrdiff_t>(others), plans.end());
        if (choice == Choice::All) plan_joined();
    } else if (spreads) {
        plans[0].suits = Suits::Always;
        plan_cached();
        std::rotate(plans.begin(), plans.begin() + 1, plans.end());
        return;
    }
    // A thread a point is the general plan wherever long ranges have a plan of their own.
    const bool has_fallback = !stage.axes.empty() && std::ranges::count(plans, Suits::FewPoints, &Plan::suits) != 0;
    Plan& teams =
        add_teams(Schedule::Teams, true, has_fallback ? Suits::LongRanges : Suits::Always, knob(knobs, "short", 16));
    teams.narrow = has_fallback;
    if (spreads) favour_cache(teams, stage);
    teams.has_twin = std::ranges::any_of(teams.ranges, [](const auto& range) { return range.second.wants_twin; });
    if (has_fallback && choice == Choice::All) add_general();
}

} // namespace kgenc::gpu
