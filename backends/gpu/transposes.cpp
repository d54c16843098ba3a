#include "backends/gpu/transposes.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/group_tile.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Two tiles fit in the shared memory that every device has.
constexpr size_t most_buffers = 2;

/// As `cover`, but each row leaves out one unit, so as to start wherever the plan's place is aligned in it.
Block cover_aligned(const TileAxis& rows, const TileAxis& along, const Plan& plan, PointWriter point) {
    const Expr& place = plan.aligned_place;
    const int64_t run = plan.runs[1], unit = plan.aligned_unit, lanes = along.size / run;
    // Rows that are a multiple of a unit apart are aligned alike.
    const int64_t gap = std::min(std::max(plan.group / lanes, unit), rows.size);
    const Var thread = local("thread", Type::I64), turn = local("turn", Type::I64),
              across = local("d" + along.axis.index->name, Type::I64);
    Block body, each;
    const Expr top = declare(body, "top", thread / lanes);
    const Expr start = substitute(place, {{rows.axis.index, rows.origin + top}, {along.axis.index, along.origin}});
    // An address tells too few of its bits, so the buffer is taken to start in a sector's first half.
    const Expr base = load(place->variable, std::vector<Expr>(place->operands.size(), index(0)));
    const Expr elements =
        unary(Op::Offset, start) + cast(Type::I64, unary(Op::Misalignment, base)) / bytes_of(place->type);
    const Expr column = declare(body, "column", thread % lanes * run + (unit - exact(Op::BitAnd, elements, unit - 1)));
    const TileAxis tile[] = {
        {rows.axis, 1, rows.origin + top + turn * gap},
        {along.axis, run, declare(body, along.axis.index->name + "_first", along.origin + column), true, across}};
    append_if(each, tile[0].has_any(), run_tile(tile, point(top + turn * gap, column + across)));
    append_if(body, both(less(thread % lanes, lanes - unit / run), tile[1].has_any()),
              {For{.axis = {turn, index(0), index(rows.size / gap)}, .body = std::move(each), .unroll = true}});
    return clone(
        {For{{thread, thread_word(Op::ThreadIndex), index(lanes * gap)}, std::move(body), thread_word(Op::GroupSize)}});
}

/// The rest of a row belongs to other groups, and memory is quicker to give it all at once.
void fetch_ahead(Block& copies) {
    const auto word_at = [](const Expr& place, Type type) {
        return routine("load_ahead", type, type, {unary(Op::Address, place)});
    };
    rewrite_stmts(copies, [&](Stmt stmt, Block& out) {
        auto* store = stmt.as<Store>();
        const auto* transfer = stmt.as<Transfer>();
        if (transfer && transfer->rounds_down) {
            for (int64_t k = 0; k < transfer->count; k++)
                out.emplace_back(Store{load(transfer->to->variable, {index(k)}),
                                       routine("load_ahead_around", Type::U32, Type::U32,
                                               {unary(Op::Address, transfer->from), number(Type::I32, k)})});
            return;
        }
        if (transfer && transfer->count == 1 && transfer->to->type == Type::U32) {
            stmt.node = Store{transfer->to, word_at(transfer->from, Type::U32)};
        } else if (store && is_buffer(store->value->variable) && bytes_of(store->value->type) >= 4) {
            const Type type = store->value->type;
            store->value = bitcast(type, word_at(store->value, integer_type(bytes_of(type), false)));
        }
        out.push_back(std::move(stmt));
    });
}

} // namespace

std::optional<Transposition> find_transposition(const Foreach& stage) {
    const Footprints footprints(stage.axes, stage.body, Reversed::Held);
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
        reads.push_back(footprint.first_element());
        across = own;
    }
    if (!across) return {};
    return Transposition{position(along), position(across),
                         written->plain_rows_along() ? written->first_element() : Expr(), std::move(reads)};
}

Attempt run_turned(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    // With `aligned_place`, tiles overlap by a unit.
    const int64_t overlap = plan.aligned_place ? plan.aligned_unit : 0;
    Tiling steps = plan.tiling;
    steps.steps.back().size -= overlap;
    std::vector<Axis> axes = stage.axes;
    Axis& extended = axes[steps.steps.back().axis];
    extended.end = extended.end + std::max<int64_t>(overlap - 1, 0);
    // Groups follow each other along the written rows, but soon come back for the rest of the lines that they read.
    constexpr int64_t tiles_in_turn = 256;
    const size_t written_axis = steps.steps.back().axis;
    steps.steps.back().block = tiles_in_turn;
    std::swap(steps.steps.rbegin()[0], steps.steps.rbegin()[1]);
    const Grid grid(axes, steps, launch);
    const Grid::Place place = grid.locate(launch.group_number(), {}, grid.tiles());
    const TileAxis& across = place.tile.back();
    const TileAxis along{stage.axes[written_axis], plan.tiling.steps.back().size,
                         place.tile.rbegin()[1].origin - overlap, overlap != 0};
    Block device, work;
    // An odd pitch puts a column's elements in different banks.
    const std::vector<Var> tiles =
        declare_tiles(device, plan.kept, "_turned", along.size, [&](Type) { return across.size + 1; });
    append(device, place.repeats.prelude);
    for (const TileAxis& axis : std::span(place.tile).first(place.tile.size() - 2))
        device.emplace_back(Declare{axis.axis.index, axis.origin});

    Block reads = cover(along, across, plan.runs[0], plan.group, [&](const Expr& row, const Expr& column) {
        Block copies;
        for (size_t k = 0; k < tiles.size(); k++) append(copies, fill_point(tiles[k], row, column, plan.kept[k]));
        return copies;
    });
    fetch_ahead(reads);
    append(work, std::move(reads));
    work.emplace_back(Barrier{});
    const Footprints footprints(stage.axes, stage.body, Reversed::Held);
    const auto point = [&](const Expr& row, const Expr& column) {
        return with_tiles(stage.body, footprints, plan.kept, tiles, {column, row});
    };
    append(work, plan.aligned_place ? cover_aligned(across, along, plan, point)
                                    : cover(across, along, plan.runs[1], plan.group, point));
    append_if(device, less(place.tile.rbegin()[1].origin, extended.end), std::move(work));
    Attempt attempt = launch.finish(std::move(device), grid.tiles(), launch.group_size());
    const Expr written = length_of(along.axis), read = length_of(across.axis);
    attempt.suits = both(at_least(written, plan.threshold), at_least(read, plan.threshold));
    // A short row would lose more to the overlap than it gains.
    const Expr is_short = both(at_most(written, along.size * 5 / 2), equal(written % plan.runs[1], 0));
    if (plan.suits == Suits::AlignedRows)
        attempt.suits = both(attempt.suits, either(equal(written % plan.aligned_unit, 0), is_short));
    return attempt;
}

} // namespace kgenc::gpu
