#include "backends/gpu/short_rows.hpp"

#include "backends/gpu/grid.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

int64_t point_bytes(const Var& buffer) { return bytes_of(buffer->type) * buffer->elements(); }

Expr is_ragged(const Var& buffer, const Expr& length) {
    return unequal(length % (widest_access / bytes_of(buffer->type)), 0);
}

} // namespace

bool may_be_short(std::span<const OwnRow> rows) {
    int64_t least_bytes = 0;
    bool may_be_ragged = false;
    for (const OwnRow& row : rows) {
        const Expr length = row.length();
        if (!row.replaces)
            least_bytes += constant_value(length).value_or(row.buffer->elements()) * bytes_of(row.buffer->type);
        may_be_ragged = may_be_ragged || (point_bytes(row.buffer) % widest_access != 0 &&
                                          !is_constant(is_ragged(row.buffer, length), 0));
    }
    return may_be_ragged && least_bytes <= held_bytes / least_short_rows;
}

Attempt run_staged(Foreach stage, LaunchWriter& launch) {
    const Grid grid(stage.axes, launch.plan.tiling, launch);
    const HeldRows held(launch.plan.rows, false, launch);
    const Expr& fit = held.fit;
    const Expr most_threads = minimum(launch.group_size(), fit / warp * warp);
    const Expr threads = launch.size("threads", maximum(most_threads, 1));
    // A thread takes several points only once the device is full.
    const Expr turns = minimum(fit / threads, divide_up(grid.tiles(), device_threads()));
    const Expr points = launch.size("group_points", threads * maximum(turns, 1));

    Block device;
    const Expr first = launch.counted(device, "group_start", launch.group_number() * points);
    const Expr count = declare(device, "count", known_small(minimum(grid.tiles() - first, points)));
    const Var slot = local("row", Type::I64);
    serialise(stage.body);
    Grid::Place place = grid.locate(first + slot, {}, grid.tiles());
    Expr is_awkward = boolean(false);
    for (const OwnRow& row : launch.plan.rows) {
        place.repeats.unheld.insert(row.buffer);
        is_awkward = either(is_awkward, is_ragged(row.buffer, row.length()));
    }
    const For each_point{{slot, thread_word(Op::ThreadIndex), count},
                         run_tile(place.tile, std::move(stage.body), place.repeats),
                         thread_word(Op::GroupSize)};
    append(device, held.around({each_point}, first, count, [&](const Expr&) { return load(slot); }));

    Attempt attempt = launch.finish(std::move(device), divide_up(grid.tiles(), points), threads);
    // Then each group's run starts on a wide access.
    attempt.is_valid = both(both(equal(threads % widest_access, 0), held.is_dense), attempt.is_valid);
    attempt.suits = both(both(is_awkward, at_least(fit, least_short_rows)),
                         at_least(grid.tiles() * launch.plan.threshold, device_threads()));
    return attempt;
}

} // namespace kgenc::gpu
