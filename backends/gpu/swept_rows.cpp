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

Footprints loop_footprints(const Foreach& stage, const For& loop) {
    std::vector<Axis> axes = stage.axes;
    axes.push_back(loop.axis);
    return {axes, loop.body, Reversed::Held};
}

std::vector<Expr> swept_places(const Foreach& stage, size_t position, const VarSet& changing) {
    // Their stretches fit in the shared memory that every device has.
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

} // namespace

std::optional<Sweep> find_sweep(const Foreach& stage) {
    for (size_t k = 0; k < stage.body.size() && !stage.axes.empty(); k++) {
        if (!can_tile_loop(stage.body[k])) continue;
        const VarSet changing = changing_in(stage);
        if (!is_known(axes_of(stage.body[k]), changing)) continue;
        if (std::vector<Expr> places = swept_places(stage, k, changing); !places.empty())
            return Sweep{k, std::move(places)};
    }
    return {};
}

Attempt run_swept(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    const For& loop = *stage.body[plan.swept_loop].as<For>();
    const int64_t turns = plan.loops.at(loop.axis.index);
    const Grid grid(stage.axes, plan.tiling, launch);
    const Grid::Place place = grid.locate(launch.group_number(), {}, grid.tiles());
    const Var first = local(loop.axis.index->name + "_first", Type::I64), turn = local("turn", Type::I64);
    const TileAxis &rows = place.tile.back(), along{loop.axis, turns, load(first)};
    const Expr thread = thread_word(Op::ThreadIndex);

    Block device;
    // An odd pitch in words puts a column's elements in different banks.
    const std::vector<Var> tiles = declare_tiles(device, plan.kept, "_stretch", rows.size,
                                                 [&](Type type) { return turns + std::max(4 / bytes_of(type), 1); });
    append(device, place.repeats.prelude);
    for (const TileAxis& axis : place.tile)
        device.emplace_back(Declare{axis.axis.index, &axis == &rows ? axis.origin + thread : axis.origin});
    const Expr active = declare(device, "active", both(less(thread, rows.size), rows.has(load(rows.axis.index))));

    const Footprints footprints = loop_footprints(stage, loop);
    const auto copies = [&](bool fetching) {
        return cover(rows, along, plan.runs[0], plan.group, [&](const Expr& row, const Expr& column) {
            Block block;
            for (size_t k = 0; k < tiles.size(); k++) {
                const Footprint& own = footprints.all()[footprints.locate(plan.kept[k]).value().footprint];
                const Expr held = load(tiles[k], {row, column});
                if (fetching && own.read) block.emplace_back(Store{held, plan.kept[k]});
                if (!fetching && own.written) block.emplace_back(Store{plan.kept[k], held});
            }
            return block;
        });
    };
    Block one_turn{Declare{loop.axis.index, first + turn}};
    append(one_turn, with_tiles(loop.body, footprints, plan.kept, tiles, {thread, load(turn)}));
    Block stretch = copies(true), steps;

    append_if(steps, along.is_whole(), clone({For{.axis = {turn, index(0), index(turns)}, .body = one_turn}}),
              {For{{turn, index(0), known_small(loop.axis.end - first)}, one_turn}});
    stretch.emplace_back(Barrier{});
    append_if(stretch, active, std::move(steps));
    stretch.emplace_back(Barrier{});
    append(stretch, copies(false));

    const auto at_loop = stage.body.begin() + static_cast<ptrdiff_t>(plan.swept_loop);
    append(device, only_if(active, {stage.body.begin(), at_loop}));
    device.emplace_back(For{{first, loop.axis.begin, loop.axis.end}, std::move(stretch), index(turns)});
    append_if(device, active, {at_loop + 1, stage.body.end()});
    const Expr threads = launch.group_size();
    Attempt attempt = launch.finish(std::move(device), grid.tiles(), threads);
    attempt.is_valid = both(attempt.is_valid, at_least(threads, rows.size));
    attempt.suits =
        both(at_least(length_of(loop.axis), plan.threshold), at_least(length_of(rows.axis), plan.threshold));
    return attempt;
}

} // namespace kgenc::gpu
