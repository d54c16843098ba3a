#include "backends/gpu/teams.hpp"

#include "backends/c/launcher.hpp"
#include "backends/gpu/counts.hpp"
#include "backends/gpu/grid.hpp"
#include "backends/gpu/kept_rows.hpp"
#include "backends/gpu/kept_tiles.hpp"
#include "backends/gpu/merge_lanes.hpp"
#include "backends/gpu/row_turns.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/team_body.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/split_reduction.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

Expr most_lanes(LaunchWriter& launch) {
    if (launch.plan.most_lanes == 0) return launch.group_size();
    return launch.size("most_lanes", c::handle_call("group_size", Type::I64, {index(launch.plan.most_lanes)}));
}

/// The threads of a team that keeps a column lie far apart, so that neighbours take neighbouring points.
bool keeps_columns(const Plan& plan) { return !plan.kept.empty() && !plan.along_ranges; }

class TeamWriter {
public:
    TeamWriter(const Kernel& kernel, LaunchWriter& launch) : kernel(kernel), launch(launch), plan(launch.plan) {}

    /// With `parts`, the stage's first axis numbers the teams that share each point. `wanted_bits` is the launcher's.
    Attempt write(Foreach stage, const Tiling& tiling, const Expr& wanted_bits, const Axis* parts) {
        part = parts;
        const VarSet changing = changing_in(stage);
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            if (is_range(stmt) && !is_known(axes_of(stmt), changing)) on_device.insert(axes_of(stmt)[0].index);
        });
        written = written_variables(stage.body);
        const bool own_group = needs_own_group(stage);
        const Grid grid(stage.axes, tiling, launch);
        const Expr group = launch.group_size();
        // Shuffles need a whole warp.
        const Expr bits = launch.size("lane_bits", own_group ? maximum(wanted_bits, bits_to_count(minimum(group, warp)))
                                                             : wanted_bits);

        team_bits = bits;
        const Expr team_size = exact(Op::ShiftLeft, 1, bits);
        const Expr threads = own_group ? team_size
                             : keeps_columns(plan)
                                 ? launch.size("threads", minimum(maximum(group, team_size * warp), most_lanes(launch)))
                             : plan.most_lanes != 0 ? launch.size("threads", maximum(group, team_size))
                                                    : group;

        Block device;
        const Expr thread = thread_word(Op::ThreadIndex), shift = exact(Op::BitAnd, bits, 15);
        Expr team = launch.group_number(), own_team = exact(Op::ShiftRight, thread, shift);
        lanes = declare(device, "lanes", exact(Op::ShiftLeft, 1, shift));
        if (keeps_columns(plan)) {
            const Expr gap_bits =
                exact(Op::BitAnd, launch.size("gap_bits", bits_to_count(exact(Op::ShiftRight, threads, bits))), 15);
            lane_gap = declare(device, "lane_gap", exact(Op::ShiftLeft, 1, gap_bits));
            lane = declare(device, "lane", exact(Op::ShiftRight, thread, gap_bits));
            own_team = exact(Op::BitAnd, thread, lane_gap - 1);
        } else {
            lane = declare(device, "lane", exact(Op::BitAnd, thread, lanes - 1));
        }
        if (!own_group)
            team =
                launch.counted(device, "group_start", team * exact(Op::ShiftRight, thread_word(Op::GroupSize), shift)) +
                own_team;
        const Grid::Place place = grid.locate(team, {}, grid.tiles());
        append(device, place.repeats.prelude);
        for (const TileAxis& axis : place.tile) device.emplace_back(Declare{axis.axis.index, axis.origin});
        const Expr active = own_group ? boolean(true) : declare(device, "active", place.repeats.present);

        const auto share = [&](Stmt range, const Expr& guard) { return share_range(std::move(range), guard); };
        Team threads_of_point{lane, active, own_group, share};
        const Expr fits = plan.kept.empty() ? boolean(true) : keep_rows(stage.body, threads_of_point, device);
        append(device, run_as_team(kernel, stage, threads_of_point));
        Attempt attempt =
            launch.finish(std::move(device), divide_up(grid.tiles(), exact(Op::ShiftRight, threads, bits)), threads);
        attempt.is_valid = both(attempt.is_valid, fits);
        return attempt;
    }

private:
    const Kernel& kernel;
    LaunchWriter& launch;
    const Plan& plan;
    VarSet on_device; ///< the first indices of the ranges that the launcher cannot know
    VarSet written;
    const Axis* part = nullptr;
    std::optional<KeptTiles> kept;
    Expr team_bits, lane, lanes, lane_gap = index(1);

    /// Along a row, whole tiles need no conditions, and the few points beside them are taken one by one.
    bool peels(std::span<const Axis> axes, const Tiling& tiling) const {
        return plan.along_ranges && !launch.is_twin && axes.size() == 1 && tiling.points() > 1 &&
               !on_device.contains(axes[0].index);
    }

    /// Gives the condition that one turn of the team covers a row.
    Expr keep_rows(Statements body, Team& team, Block& device) {
        const Tiling& tiling = plan.ranges.at(plan.kept_axis.index);
        Grid grid({&plan.kept_axis, 1}, tiling, launch);
        const Expr most_tiles = grid.tiles();
        if (peels({&plan.kept_axis, 1}, tiling)) grid.peel(device);
        const Statements steady = steady_part(body, plan.kept);
        team.fetch = kept.emplace(steady, plan, grid, lane, lanes, team.active, written).fetch();
        team.fetches_after = static_cast<size_t>(steady.data() - body.data());
        return at_most(most_tiles, most_lanes(launch) / (keeps_columns(plan) ? least_columns : 1) * tiling.repeats);
    }

    Block share_range(Stmt given, const Expr& guard) {
        const bool is_kept = kept && runs_over(given, plan.kept_axis);
        const Var own_index = axes_of(given)[0].index;
        Block renamed{std::move(given)};
        if (is_kept) rename(renamed, {{own_index, plan.kept_axis.index}});
        const std::vector<Axis> axes(axes_of(renamed[0]).begin(), axes_of(renamed[0]).end());
        const Tiling& tiling = plan.ranges.at(axes[0].index);
        if (plan.along_ranges && axes.size() > 1 && !on_device.contains(own_index) && RowTurns::suits(tiling) &&
            !needs_order(renamed[0]))
            return share_rows(std::move(renamed[0]), tiling, guard);
        Block out;
        Grid grid(axes, tiling, launch, {}, on_device.contains(axes[0].index) ? &out : nullptr);
        Block ends;
        if (peels(axes, tiling)) {
            grid.peel(out);
            const auto* reduction = renamed[0].as<Reduction>();
            ends.push_back(grid.run_ends(lane, lanes, part ? both(guard, equal(part->index, 0)) : guard,
                                         reduction ? fold_point(*reduction) : renamed[0].as<Foreach>()->body));
        }
        if (is_kept) kept->serve(renamed, own_index);
        Stmt& range = renamed[0];
        const Expr turn = lanes * tiling.repeats;
        // Across points, neighbouring parts read neighbouring rows at the same time.
        const bool interleaves = part && !plan.along_ranges;
        const Expr gap = interleaves ? part->end * lanes : lanes;
        Axis items{local("first_tile", Type::I64), part ? part->index * (interleaves ? lanes : turn) + lane : lane,
                   select(guard, grid.tiles(), index(0))};
        if (is_kept) items = {items.index, index(0), index(1)};
        const Expr stride = is_kept ? index(1) : part ? part->end * turn : turn;
        const auto run_item = [&](Block point) {
            Grid::Place place = is_kept ? kept->locate(grid, guard) : grid.locate(load(items.index), gap, grid.tiles());
            place.repeats.contested = written;
            place.repeats.shifts_late = !is_kept && !launch.is_twin;
            return clone(run_tile(place.tile, std::move(point), place.repeats));
        };
        append(out, run_share(std::move(range), guard, {items, stride, tiling.points() * tiling.repeats, run_item},
                              std::move(ends)));
        return out;
    }

    Block share_rows(Stmt range, const Tiling& tiling, const Expr& guard) {
        const RowTurns turns(axes_of(range), tiling, team_bits, launch);
        const Expr sets = turns.in_sets(lanes);
        const Axis items{local("turn", Type::I64), (part ? part->index * sets : index(0)) + turns.in_sets(lane),
                         select(guard, turns.count(), index(0))};
        const auto run_item = [&](Block point) {
            return turns.run(load(items.index), lane, std::move(point), written);
        };
        const Expr stride = maximum(part ? part->end * sets : sets, 1);
        return run_share(std::move(range), guard, {items, stride, tiling.points() * tiling.repeats, run_item}, {});
    }

    /// `ends` take the points that the share leaves out.
    Block run_share(Stmt range, const Expr& guard, const Share& share, Block ends) const {
        auto* reduction = range.as<Reduction>();
        if (!reduction) {
            const Expr step = is_constant(share.step, 1) ? Expr() : share.step;
            ends.insert(ends.begin(), For{share.items, share.run_item(std::move(range.as<Foreach>()->body)), step});
            return ends;
        }
        reduction->start = only_if(guard, std::move(reduction->start));
        Reduction own = *reduction;
        // A thread's share of a kept row is too short for its sum to need blocks.
        if (is_constant(share.items.end, 1)) own.axes = {share.items};
        count_under_conditions(own);
        Block out = accumulate(own, share);
        append(out, std::move(ends));
        append(out, merge_lanes(*reduction, lanes, lane_gap));
        return out;
    }
};

/// What one thread takes of the range that has the largest tiles.
const Tiling& widest_tiling(const Plan& plan) {
    if (!plan.kept.empty()) return plan.ranges.at(plan.kept_axis.index);
    return std::max_element(plan.ranges.begin(), plan.ranges.end(),
                            [](const auto& a, const auto& b) { return a.second.points() < b.second.points(); })
        ->second;
}

} // namespace

Expr longest_range(const Foreach& stage, const Plan& plan) {
    // One point's range is worth the whole device. Ranges through memory, such as a sparse matrix's rows, are mostly
    // short, and those that only compute are longer.
    const int64_t guess = stage.axes.empty() ? int64_t{1} << 24 : plan.along_ranges ? 16 : 256;
    const VarSet changing = changing_in(stage);
    std::vector<Expr> lengths;
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (!is_range(stmt)) return;
        const Expr most = most_points(stage, axes_of(stmt), changing), length = most ? most : index(guess);
        if (std::none_of(lengths.begin(), lengths.end(), [&](const Expr& other) { return same(other, length); }))
            lengths.push_back(length);
    });
    Expr longest = lengths[0];
    for (const Expr& length : lengths) longest = maximum(longest, length);
    return longest;
}

Attempt run_teams(const Kernel& kernel, Foreach stage, LaunchWriter& launch) {
    const Tiling& tiling = widest_tiling(launch.plan);
    const Expr longest = longest_range(stage, launch.plan);
    const Expr tiles = launch.plan.along_ranges ? longest / tiling.points() : divide_up(longest, tiling.points());
    const bool is_cached = launch.plan.suits == Suits::CachedRows;
    Expr bits =
        keeps_columns(launch.plan)
            ? bits_to_count(minimum(divide_up(tiles, tiling.repeats), maximum(most_lanes(launch) / least_columns, 1)))
            : c::handle_call("lane_bits", Type::I64,
                             {points_of(stage.axes), tiles, index(tiling.repeats * (is_cached ? 2 : 1)),
                              launch.group_size(), most_lanes(launch)});
    // Such a row may take two turns. But smaller teams would be too many for the cache to hold their rows.
    if (is_cached) bits = maximum(bits, bits_to_count(most_lanes(launch) / 2));
    return TeamWriter(kernel, launch).write(std::move(stage), launch.plan.tiling, bits, nullptr);
}

Attempt run_split(const Kernel& kernel, const Foreach& stage, LaunchWriter& launch, Block& finish) {
    const Plan& plan = launch.plan;
    const Tiling& tiling = widest_tiling(plan);
    const Expr points = launch.size("points", maximum(points_of(stage.axes), 1)), group = launch.group_size();
    // Across points, lanes serve only to keep the totals few.
    constexpr int64_t most_parts = 16384;
    const Expr lanes = plan.along_ranges ? group : minimum(group, divide_up(device_threads(), points * most_parts));
    const Expr bits = launch.size("lane_bits", bits_to_count(lanes));
    const Expr turns =
        divide_up(longest_range(stage, launch.plan), exact(Op::ShiftLeft, tiling.points() * tiling.repeats, bits));
    // A few teams more than whole waves would cost a whole wave.
    const auto teams_for = [&](const Operand& quarters) {
        return exact(Op::ShiftRight, device_threads() * quarters / 4, bits) / points;
    };
    Expr quarters = index(plan.waves);
    // Merging its totals takes a team as long as several terms a thread.
    constexpr int64_t least_terms = 16;
    if (const int64_t least_turns = least_terms / (tiling.points() * tiling.repeats); least_turns > 1 && plan.waves > 4)
        quarters = minimum(quarters, maximum(turns / least_turns / maximum(teams_for(4), 1), 1) * 4);
    const Expr fill = teams_for(quarters);
    const Axis part{local("part", Type::I64), index(0), launch.size("parts", maximum(minimum(turns, fill), 1))};

    SplitRange split = split_range(stage, part);
    Tiling teams{.steps = {{0}}};
    for (const Tiling::Step& step : plan.tiling.steps) teams.steps.push_back({step.axis + 1});
    Attempt attempt = TeamWriter(kernel, launch).write(std::move(split.parts), teams, bits, &part);
    attempt.work.insert(attempt.work.begin(), split.partials.begin(), split.partials.end());
    finish = std::move(split.finish);
    return attempt;
}

} // namespace kgenc::gpu
