#include "backends/gpu/swept_rows.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/group_tile.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/team_body.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile_loops.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// A loop of no more turns would fill little of a stretch.
constexpr int64_t short_sweep = 64;

Footprints loop_footprints(const Foreach& stage, const For& loop) {
    std::vector<Axis> axes = stage.axes;
    axes.push_back(loop.axis);
    return {axes, loop.body, Reversed::Held};
}

std::vector<Expr> swept_places(const Foreach& stage, size_t position, const VarSet& changing) {
    constexpr size_t most_rows = 3;
    const For& loop = *stage.body[position].as<For>();
    VarSet elsewhere = free_variables(Statements(stage.body).first(position));
    elsewhere.merge(free_variables(Statements(stage.body).subspan(position + 1)));
    const VarSet written = written_variables(stage.body);
    const Footprints footprints = loop_footprints(stage, loop);
    std::vector<Expr> places;
    for (const Footprint& each : footprints.all()) {
        if (each.has_plain_rows() && row_axis(each, {stage.axes.back().index}) == loop.axis.index &&
            places.size() < most_rows && !(written.contains(each.buffer()) && elsewhere.contains(each.buffer())) &&
            std::ranges::all_of(each.spans, [&](const Span& span) { return is_invariant(span.base, changing); }))
            places.push_back(each.first_element());
    }
    return places;
}

Block in_stretches(const Foreach& stage, const Sweep& sweep, const Plan& plan, const TileAxis& rows,
                   const Expr& active) {
    const For& loop = *stage.body[sweep.loop].as<For>();
    const int64_t turns = plan.tiling.turns;
    const Var first = local(loop.axis.index->name + "_first", Type::I64), turn = local("turn", Type::I64);
    const TileAxis along{loop.axis, turns, load(first)};
    Block out;
    // An odd pitch in words puts a column's elements in different banks.
    const std::vector<Var> tiles = declare_tiles(out, sweep.places, "_stretch", rows.size,
                                                 [&](Type type) { return turns + std::max(4 / bytes_of(type), 1); });
    const Footprints footprints = loop_footprints(stage, loop);
    const auto copies = [&](bool fetching) {
        return cover(rows, along, plan.runs[0], plan.group, [&](const Expr& row, const Expr& column) {
            Block block;
            for (size_t k = 0; k < tiles.size(); k++) {
                const Footprint& own = footprints.all()[footprints.locate(sweep.places[k]).value().footprint];
                const Expr held = load(tiles[k], {row, column});
                if (fetching && own.read) block.emplace_back(Store{held, sweep.places[k]});
                if (!fetching && own.written) block.emplace_back(Store{sweep.places[k], held});
            }
            return block;
        });
    };
    Block one_turn{Declare{loop.axis.index, first + turn}};
    append(one_turn,
           with_tiles(loop.body, footprints, sweep.places, tiles, {thread_word(Op::ThreadIndex), load(turn)}));
    Block stretch = copies(true), steps;
    append_if(steps, along.is_whole(), clone({For{.axis = {turn, index(0), index(turns)}, .body = one_turn}}),
              {For{{turn, index(0), known_small(loop.axis.end - first)}, one_turn}});
    stretch.emplace_back(Barrier{});
    append_if(stretch, active, std::move(steps));
    stretch.emplace_back(Barrier{});
    append(stretch, copies(false));
    out.emplace_back(For{{first, loop.axis.begin, loop.axis.end}, std::move(stretch), index(turns)});
    return out;
}

} // namespace

std::vector<Sweep> find_sweeps(const Foreach& stage) {
    // Their stretches fit in the shared memory that every device has.
    constexpr size_t most_rows = 6;
    std::vector<Sweep> sweeps;
    size_t rows = 0;
    for (size_t k = 0; k < stage.body.size() && !stage.axes.empty(); k++) {
        if (!can_tile_loop(stage.body[k]) || trip_count(axes_of(stage.body[k])).value_or(largest_size) <= short_sweep)
            continue;
        const VarSet changing = changing_in(stage);
        if (!is_known(axes_of(stage.body[k]), changing)) continue;
        std::vector<Expr> places = swept_places(stage, k, changing);
        rows += places.size();
        if (!places.empty() && rows <= most_rows) sweeps.push_back({k, std::move(places)});
    }
    return sweeps;
}

Attempt run_swept(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    const Grid grid(stage.axes, plan.tiling, launch);
    const Grid::Place place = grid.locate(launch.group_number(), {}, grid.tiles());
    const TileAxis& rows = place.tile.back();
    const Expr thread = thread_word(Op::ThreadIndex);

    Block device = place.repeats.prelude;
    for (const TileAxis& axis : place.tile)
        device.emplace_back(Declare{axis.axis.index, &axis == &rows ? axis.origin + thread : axis.origin});
    const Expr active = declare(device, "active", both(less(thread, rows.size), rows.has(load(rows.axis.index))));
    auto next = stage.body.begin();
    for (const Sweep& sweep : plan.sweeps) {
        const auto loop = stage.body.begin() + static_cast<ptrdiff_t>(sweep.loop);
        append(device, only_if(active, {next, loop}));
        append(device, in_stretches(stage, sweep, plan, rows, active));
        next = loop + 1;
    }
    append_if(device, active, {next, stage.body.end()});
    const Expr threads = launch.group_size();
    Attempt attempt = launch.finish(std::move(device), grid.tiles(), threads);
    attempt.is_valid = both(attempt.is_valid, at_least(threads, rows.size));
    attempt.suits = both(at_least(length_of(axes_of(stage.body[plan.sweeps[0].loop])[0]), plan.threshold),
                         at_least(length_of(rows.axis), plan.threshold));
    return attempt;
}

} // namespace kgenc::gpu
