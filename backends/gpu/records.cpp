#include "backends/gpu/records.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/tilings.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// An odd pitch puts neighbouring threads' elements in different banks.
int64_t pitch_of(const Var& buffer) { return buffer->elements() | 1; }

bool is_one_record(const Footprint& footprint) {
    return std::ranges::all_of(std::span(footprint.spans).first(footprint.buffer()->dimensions.size()),
                               [](const Span& span) { return span.length(1) == 1; });
}

/// Copies the group's `count` records, an element to a thread.
Stmt write_out(const Footprint& records, const Var& shared, const Var& axis, const Expr& first, const Expr& count) {
    const Var& buffer = records.buffer();
    const Var k = local("k", Type::I64);
    Block body;
    const Expr point = declare(body, "record", k / buffer->elements()),
               element = declare(body, "element", k % buffer->elements());
    std::vector<Expr> at = substitute(records.first_element(), {{axis, first + point}})->operands;
    int64_t inner = buffer->elements();
    for (size_t e = 0; e < buffer->extents.size(); e++) {
        const Expr rest = e == 0 ? element : element % inner;
        inner /= buffer->extents[e];
        at[buffer->dimensions.size() + e] = rest / inner;
    }
    body.emplace_back(Store{load(buffer, std::move(at)), load(shared, {point, element})});
    return For{
        {k, thread_word(Op::ThreadIndex), count * buffer->elements()}, std::move(body), thread_word(Op::GroupSize)};
}

} // namespace

VarSet wide_records(const Foreach& stage) {
    VarSet buffers;
    if (stage.axes.empty()) return buffers;
    int64_t room = shared_bytes / record_group;
    const Footprints footprints(stage.axes, stage.body);
    for (const Footprint& each : footprints.all()) {
        const Var& buffer = each.buffer();
        const int64_t size = bytes_of(buffer->type), needed = pitch_of(buffer) * size;
        if (!each.written || buffer->layout != Layout::Aos || size < 4 || buffer->elements() * size <= widest_access ||
            !each.row() || !each.row()->is_plain() || each.row()->axis != stage.axes.back().index || needed > room ||
            !is_one_record(each))
            continue;
        buffers.insert(buffer);
        room -= needed;
    }
    return buffers;
}

Attempt run_records(Foreach stage, LaunchWriter& launch) {
    const Axis& axis = stage.axes.back();
    const Footprints footprints(stage.axes, stage.body);
    const Expr thread = thread_word(Op::ThreadIndex), threads = thread_word(Op::GroupSize);
    const Expr group = launch.group_size();
    std::vector<Axis> stretches = stage.axes;
    stretches.back() = {local("stretch", Type::I64), index(0),
                        launch.count("stretches", divide_up(length_of(axis), group))};
    const Tiling in_order = ordered_tiling(stretches.size(), stretches.size() - 1);
    const Grid grid(stretches, in_order, launch);
    const Grid::Place place = grid.locate(launch.group_number(), {}, grid.tiles());
    Block device = place.repeats.prelude, body = std::move(stage.body), copies;
    for (const TileAxis& each : place.tile) device.emplace_back(Declare{each.axis.index, each.origin});
    const Expr first = axis.begin + launch.counted(device, "group_start", stretches.back().index * threads);
    const Expr count = known_small(minimum(axis.end - first, threads));
    for (const Footprint& records : footprints.all()) {
        const Var& buffer = records.buffer();
        if (!launch.plan.buffers.contains(buffer)) continue;
        const Var shared({.name = buffer->name + "_records",
                          .type = buffer->type,
                          .storage = Storage::Shared,
                          .extents = {launch.plan.group, pitch_of(buffer)}});
        device.emplace_back(Declare{shared});
        const auto own = [&](std::span<const Expr> extents) {
            Expr element = index(0);
            for (size_t e = 0; e < extents.size(); e++) element = element * buffer->extents[e] + extents[e];
            return load(shared, {thread, element});
        };
        rewrite_exprs(body, [&](const Expr& expr) {
            return expr->variable == buffer ? own(expr->indices().subspan(buffer->dimensions.size())) : expr;
        });
        if (records.read) {
            std::vector<Expr> point = records.first_element()->operands;
            point.resize(buffer->dimensions.size());
            const Block before = for_each_element(buffer, [&](const std::vector<Expr>& at) {
                std::vector<Expr> indices = point;
                indices.insert(indices.end(), at.begin(), at.end());
                return Block{Store{own(at), load(buffer, std::move(indices))}};
            });
            body.insert(body.begin(), before.begin(), before.end());
        }
        copies.push_back(write_out(records, shared, axis.index, first, count));
    }
    const TileAxis point{axis, 1, declare(device, "point", first + thread)};
    append_if(device, point.has_any(), run_tile({&point, 1}, std::move(body)));
    device.emplace_back(Barrier{true});
    append(device, std::move(copies));
    Attempt attempt = launch.finish(std::move(device), grid.tiles(), group);
    if (launch.plan.suits == Suits::LongRows) attempt.suits = at_least(length_of(axis), launch.plan.threshold);
    return attempt;
}

} // namespace kgenc::gpu
