#include "backends/gpu/transposes.hpp"

#include "backends/gpu/grid.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Two tiles fit in the shared memory that every device has.
constexpr size_t most_buffers = 2;

/// The axis along which the footprint's rows run, if each point has one element of its own in a plain array.
Var row_axis(const Footprint& footprint, const VarSet& wanted) {
    const Variable& buffer = *footprint.buffer();
    VarSet axes;
    for (const Span& span : footprint.spans) {
        if (!span.inside || span.low != span.high || span.scale > 1) return {};
        if (span.axis) axes.insert(span.axis);
    }
    const bool is_flat = buffer.layout == Layout::Soa || (buffer.layout == Layout::Aos && buffer.elements() == 1);
    return is_flat && footprint.row() && std::includes(axes.begin(), axes.end(), wanted.begin(), wanted.end())
               ? footprint.row()->axis
               : Var();
}

/// The group's threads cover its tile: neighbours take runs along one axis, and each takes several rows.
Block cover(const TileAxis& rows, const TileAxis& along, int64_t run, int64_t threads,
            Callback<Block(const Expr& row, const Expr& column)> point) {
    const int64_t lanes = along.size / run, height = std::max<int64_t>(rows.size * lanes / threads, 1);
    const Var thread = local("thread", Type::I64), down = local("d" + rows.axis.index->name, Type::I64),
              across = local("d" + along.axis.index->name, Type::I64);
    Block body;
    const Expr row = declare(body, "row", thread / lanes * height),
               column = declare(body, "column", thread % lanes * run);
    const TileAxis tile[] = {
        {rows.axis, height, declare(body, rows.axis.index->name + "_first", rows.origin + row), false, down},
        {along.axis, run, declare(body, along.axis.index->name + "_first", along.origin + column), false, across}};
    append_if(body, both(tile[0].has(tile[0].origin), tile[1].has(tile[1].origin)),
              run_tile(tile, point(height > 1 ? row + down : row, run > 1 ? column + across : column)));
    return clone({For{{thread, thread_word(Op::ThreadIndex), index(lanes * rows.size / height)},
                      std::move(body),
                      thread_word(Op::GroupSize)}});
}

} // namespace

std::optional<Transposition> find_transposition(const Foreach& stage) {
    const Footprints footprints(stage.axes, stage.body);
    const auto position = [&](const Var& axis) {
        return static_cast<size_t>(
            std::find_if(stage.axes.begin(), stage.axes.end(), [&](const Axis& each) { return each.index == axis; }) -
            stage.axes.begin());
    };
    const auto written = std::find_if(footprints.all().begin(), footprints.all().end(),
                                      [](const Footprint& each) { return each.written; });
    const Var along = written != footprints.all().end() && written->row() ? written->row()->axis : Var();
    if (!along) return {};
    Var across;
    std::vector<Expr> reads;
    for (const Footprint& footprint : footprints.all()) {
        const Var own = footprint.written ? Var() : row_axis(footprint, {along});
        if (!own || own == along || (across && own != across) || reads.size() == most_buffers) continue;
        std::vector<Expr> indices;
        for (const Span& span : footprint.spans)
            indices.push_back((span.axis ? load(span.axis) : index(0)) + span.base + span.low);
        reads.push_back(load(footprint.buffer(), std::move(indices)));
        across = own;
    }
    if (!across) return {};
    return Transposition{position(along), position(across), std::move(reads)};
}

Attempt run_turned(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    const Grid grid(stage.axes, plan.tiling, launch);
    const Grid::Place place = grid.locate(launch.group_number(), {}, grid.tiles());
    const TileAxis &along = place.tile.back(), &across = place.tile[place.tile.size() - 2];
    Block device;
    std::vector<Var> tiles;
    for (const Expr& read : plan.kept) {
        // An odd pitch puts a column's elements in different banks.
        tiles.emplace_back(Variable{.name = read->variable->name + "_turned",
                                    .type = read->type,
                                    .storage = Storage::Shared,
                                    .extents = {along.size, across.size + 1}});
        device.emplace_back(Declare{tiles.back()});
    }
    append(device, place.repeats.prelude);
    for (const TileAxis& axis : std::span(place.tile).first(place.tile.size() - 2))
        device.emplace_back(Declare{axis.axis.index, axis.origin});

    append(device, cover(along, across, plan.runs[0], plan.group, [&](const Expr& row, const Expr& column) {
               Block copies;
               for (size_t k = 0; k < tiles.size(); k++)
                   copies.emplace_back(Store{load(tiles[k], {row, column}), plan.kept[k]});
               return copies;
           }));
    device.emplace_back(Barrier{});
    append(device, cover(across, along, plan.runs[1], plan.group, [&](const Expr& row, const Expr& column) {
               const Footprints footprints(stage.axes, stage.body);
               Block body = stage.body;
               rewrite_exprs(body, [&](const Expr& expr) {
                   for (size_t k = 0; k < tiles.size(); k++) {
                       const auto own =
                           expr->variable == plan.kept[k]->variable ? footprints.locate(expr) : std::nullopt;
                       const auto turned = footprints.locate(plan.kept[k]);
                       if (own && turned && own->footprint == turned->footprint) return load(tiles[k], {column, row});
                   }
                   return expr;
               });
               return body;
           }));
    Attempt attempt = launch.finish(std::move(device), grid.tiles(), launch.group_size());
    const Expr written = length_of(along.axis), read = length_of(across.axis);
    attempt.suits = plan.suits == Suits::WholeSectors
                        ? both(equal(written % plan.threshold, 0), at_least(read, across.size))
                        : both(at_least(written, plan.threshold), at_least(read, plan.threshold));
    return attempt;
}

} // namespace kgenc::gpu
