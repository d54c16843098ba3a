#include "backends/gpu/short_rows.hpp"

#include "backends/gpu/grid.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

int64_t point_bytes(const Var& buffer) { return bytes_of(buffer->type) * buffer->elements(); }

Expr is_ragged(const Var& buffer, const Expr& length) {
    return unequal(length % (widest_access / bytes_of(buffer->type)), 0);
}

/// The rows of one buffer that a group holds.
class HeldRows {
public:
    HeldRows(const Var& buffer, size_t axes, Var shared, LaunchWriter& launch)
        : buffer(buffer), axes(axes), run(widest_access / bytes_of(buffer->type)),
          length(launch.size(buffer->name + "_row", elements_from(*buffer, axes))), flat(launch.as_one_row(buffer)),
          shared(std::move(shared)) {}

    // For the launcher.
    Expr rows_that_fit() const { return shared->extents[0] / maximum(length, 1); }
    Expr has_ragged_rows() const { return is_ragged(buffer, length); }
    Expr is_one_aligned_run() const {
        Expr holds = equal(unary(Op::Misalignment, load(flat, {index(0)})), 0);
        for (size_t k = 0; k + 1 < buffer->dimensions.size(); k++)
            holds = both(holds, equal(offset_along(buffer, k, index(1)), elements_from(*buffer, k + 1)));
        return holds;
    }

    /// Takes an access that is in range, by the group's point number `slot`.
    Expr redirect(const Expr& access, const Expr& slot) const {
        const std::vector<Expr> shape = shape_of(*buffer);
        Expr element = index(0);
        for (size_t k = axes; k < shape.size(); k++) element = element * known_small(shape[k]) + access->operands[k];
        return load(shared, {slot * known_small(length) + element});
    }

    /// Between the buffer and shared memory, for `count` points from `first`.
    Block copy(bool fetching, const Expr& first, const Expr& count) const {
        constexpr int64_t at_once = 4;
        Block out, each;
        const Expr start = declare(out, "start", first * length);
        const Expr elements = declare(out, "elements", known_small(count * known_small(length)));
        const Expr runs = declare(out, "runs", elements / run), threads = thread_word(Op::GroupSize);
        const auto places = [&](const Expr& at) {
            const Expr here = load(shared, {at}), there = load(flat, {start + at});
            return fetching ? std::pair(here, there) : std::pair(there, here);
        };
        const Var next = local("first_run", Type::I64), slot = local("slot", Type::I64), k = local("k", Type::I64);
        const Expr number = declare(each, "run", next + slot * threads);
        const auto [run_to, run_from] = places(number * run);
        append_if(each, less(number, runs), {Transfer{run_to, run_from, run}});
        const For several{.axis = {slot, index(0), index(at_once)}, .body = std::move(each), .unroll = true};
        out.emplace_back(For{{next, thread_word(Op::ThreadIndex), runs}, {several}, threads * at_once});
        const auto [to, from] = places(load(k));
        out.emplace_back(For{{k, runs * run + thread_word(Op::ThreadIndex), elements}, {Store{to, from}}, threads});
        return out;
    }

private:
    Var buffer;
    size_t axes;
    int64_t run; ///< the elements in a wide access
    Expr length;
    Var flat, shared;
};

} // namespace

bool may_be_short(std::span<const OwnRow> rows, size_t axes) {
    int64_t least_bytes = 0;
    bool may_be_ragged = false;
    for (const OwnRow& row : rows) {
        const Expr length = elements_from(*row.buffer, axes);
        if (!row.replaces)
            least_bytes += constant_value(length).value_or(row.buffer->elements()) * bytes_of(row.buffer->type);
        may_be_ragged = may_be_ragged || (point_bytes(row.buffer) % widest_access != 0 &&
                                          !is_constant(is_ragged(row.buffer, length), 0));
    }
    return may_be_ragged && least_bytes <= short_rows_bytes / least_short_rows;
}

Attempt run_staged(Foreach stage, LaunchWriter& launch) {
    constexpr int64_t warp = 32;
    int64_t all_bytes = 0;
    for (const OwnRow& row : launch.plan.rows) all_bytes += row.replaces ? 0 : point_bytes(row.buffer);
    const Grid grid(stage.axes, launch.plan.tiling, launch);
    Block device, write_back;
    std::map<Var, Var> arrays;
    std::map<Var, HeldRows> held;
    Expr fit, is_valid = boolean(true), is_awkward = boolean(false);
    for (const auto& [buffer, is_filled, replaces] : launch.plan.rows) {
        arrays[buffer] = replaces ? arrays.at(replaces)
                                  : Var({.name = buffer->name + "_rows",
                                         .type = buffer->type,
                                         .storage = Storage::Shared,
                                         .extents = {short_rows_bytes / all_bytes * buffer->elements()}});
        if (!replaces) device.emplace_back(Declare{arrays[buffer]});
        const HeldRows& rows =
            held.try_emplace(buffer, buffer, stage.axes.size(), arrays[buffer], launch).first->second;
        fit = fit ? minimum(fit, rows.rows_that_fit()) : rows.rows_that_fit();
        is_valid = both(is_valid, rows.is_one_aligned_run());
        is_awkward = either(is_awkward, rows.has_ragged_rows());
    }
    fit = launch.size("rows_that_fit", fit);
    const Expr most_threads = minimum(launch.group_size(), fit / warp * warp);
    const Expr threads = launch.size("threads", maximum(most_threads, 1));
    // A thread takes several points only once the device is full.
    const Expr turns = minimum(fit / threads, divide_up(grid.tiles(), device_threads()));
    const Expr points = launch.size("group_points", threads * maximum(turns, 1));

    const Expr first = launch.counted(device, "group_start", launch.group_number() * points);
    const Expr count = declare(device, "count", known_small(minimum(grid.tiles() - first, points)));
    const VarSet written = written_variables(stage.body);
    for (const auto& [buffer, is_filled, replaces] : launch.plan.rows) {
        if (!is_filled) append(device, held.at(buffer).copy(true, first, count));
        if (written.contains(buffer)) append(write_back, held.at(buffer).copy(false, first, count));
    }
    const Var slot = local("row", Type::I64);
    serialise(stage.body);
    guard_accesses(stage.body);
    rewrite_exprs(stage.body, [&](const Expr& expr) {
        return held.contains(expr->variable) ? held.at(expr->variable).redirect(expr, load(slot)) : expr;
    });
    const Grid::Place place = grid.locate(first + slot, {}, grid.tiles());
    device.emplace_back(Barrier{});
    device.emplace_back(For{{slot, thread_word(Op::ThreadIndex), count},
                            run_tile(place.tile, std::move(stage.body), place.repeats),
                            thread_word(Op::GroupSize)});
    if (!write_back.empty()) device.emplace_back(Barrier{});
    append(device, std::move(write_back));

    Attempt attempt = launch.finish(std::move(device), divide_up(grid.tiles(), points), threads);
    // Then each group's run starts on a wide access.
    attempt.is_valid = both(both(equal(threads % widest_access, 0), is_valid), attempt.is_valid);
    attempt.suits = both(both(is_awkward, at_least(fit, least_short_rows)),
                         at_least(grid.tiles() * launch.plan.threshold, device_threads()));
    return attempt;
}

} // namespace kgenc::gpu
