// The loops over a row of points, or a band of rows.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/early_checks.hpp"
#include "backends/cpu/early_reads.hpp"
#include "backends/cpu/interior.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// A body with more nodes is written once, under a mask, and not again for whole vectors.
constexpr int64_t largest_copied_body = 1500;
/// A costlier point, or a row of fewer vectors, gains nothing from aligned stores.
constexpr int64_t costliest_aligned = 400, least_aligned_vectors = 8;
/// A row's ragged end waits for memory, which only a long row makes up for by streaming. A band's ends wait together.
constexpr int64_t long_row_bytes = 8192, long_band_bytes = 4096;
constexpr int64_t line_bytes = 64;

int64_t nodes_in(Statements body) {
    int64_t nodes = 0;
    visit_exprs(body, [&](const Expr&) { nodes++; });
    return nodes;
}

} // namespace

Block LoopWriter::Row::for_each_row(Block body) const {
    return band.index ? clone({For{band, std::move(body)}}) : body;
}

/// For the vector of each row that starts at `origin`. What the row's first vector needs goes in `before`.
Block LoopWriter::whole_vectors(const Row& row, const Expr& origin, Block body, Block& before) {
    constexpr int64_t stores_ahead = 512;
    const Var step = row.band.index ? local("d" + row.band.index->name, Type::I64) : Var();
    const auto in_each_row = [&](Block each) -> Block {
        if (!row.band.index || each.empty()) return each;
        each.insert(each.begin(), Declare{row.band.index, row.first_row + step});
        Renaming renaming{{row.band.index, bounded_index(ranges.at(row.band.index))}};
        return clone({For{.axis = {step, index(0), row.rows}, .body = std::move(each), .unroll = true}}, renaming);
    };
    // A branch between a band's rows would keep the C compiler from sharing their work.
    Block out = in_each_row(fetch_ahead(row.axis, origin, body));
    const Expr further = row.band.index ? origin : origin + stores_ahead;
    const Expr store = row.is_aligned ? Expr() : first_store({row.axis.index, further}, rows_ahead(), body);
    if (store) append_if(out, fetches_for_stores(), in_each_row({prefetch(store)}));
    const auto window = row.band.index ? find_window_rows(body, row.band.index) : std::nullopt;
    if (window) append(out, carry_rows(row, *window, origin, step, body, before));
    const bool puts_off = row.band.index && !window && setting.streams && can_put_off_stores(body);
    const Block stores = puts_off ? put_off_stores(body, step, plan.band_rows, out) : Block{};
    append(out, in_each_row(at_lanes(row.axis, origin, {}, body)));
    if (puts_off) append(out, in_each_row(at_lanes(row.axis, origin, {}, stores)));
    return out;
}

/// Does as much of a row as whole vectors can, and gives the part that they did. Where points may be repeated, a vector
/// that overlaps its neighbour does each end, unless the row is streamed: a line that is written both ways is very
/// slow.
Axis LoopWriter::whole_part(const Row& row, Block body, Block& out) {
    const Axis& axis = row.axis;
    const std::string name = axis.index->name;
    const Expr begin = axis.begin, end = axis.end;
    const Axis whole[] = {ranges.at(axis.index)};
    const Expr is_safe = row.band.index ? boolean(true) : check_early(body, whole, changing);
    Substitution start;
    // Every band cuts its rows into the same vectors.
    if (row.band.index) start[row.band.index] = ranges.at(row.band.index).begin;
    const Expr store = !row.is_aligned && cost_of(body) <= costliest_aligned ? first_store(axis, start, body) : Expr();
    Expr unit = lanes(), lead = index(0), overlaps = boolean(false), streams = boolean(false);
    if (store) {
        const int64_t bytes = bytes_of(store->type), line = line_bytes / bytes;
        const Expr is_even =
            equal(exact(Op::BitOr, lead_in(store, index(line)), exact(Op::BitAnd, end - begin, line - 1)), 0);
        Expr suits =
            either(at_least(end - begin, (row.band.index ? long_band_bytes : long_row_bytes) / bytes), is_even);
        if (row.band.index) {
            const Expr below = first_store(axis, {{row.band.index, start.at(row.band.index) + 1}}, body);
            suits = both(suits, equal(lead_in(below, index(line)), lead_in(store, index(line))));
        }
        streams = stream_if(suits, out);
        unit = named(out, "unit", select(streams, maximum(unit, line), unit));
        lead =
            declare(out, "lead", select(less(end - begin, unit * least_aligned_vectors), lead, lead_in(store, unit)));
    }
    const Expr is_whole = named(out, "is_whole", row.is_whole);
    if (row.may_repeat && is_constant(is_safe, 1))
        overlaps = declare(out, "overlaps", both(both(is_whole, negation(streams)), at_least(end - begin, lanes())));
    const Expr first = named(out, name + "_first", begin + lead);
    const Expr last = declare(out, name + "_last", select(is_whole, first + whole_multiples(end - first, unit), first));

    const Var origin = new_origin(axis, row.is_aligned);
    std::vector<Axis> axes{whole[0]};
    if (row.band.index) axes.push_back(ranges.at(row.band.index));
    Block before = read_once_a_row(body, axes, changing, !setting.streams), each;
    if (!is_constant(is_safe, 1)) {
        // The masked vectors, which check each access, take over from here.
        const Expr is_unsafe = substitute(negation(is_safe), {{axis.index, origin + setting.lane}});
        each.emplace_back(If{any_lane(is_unsafe), {Store{last, load(origin)}, Break{}}});
    }
    fetch_in_loops(axis.index, load(origin), body);
    const bool has_before = !before.empty();
    append(each, whole_vectors(row, load(origin), std::move(body), out));
    if (is_constant(overlaps, 0)) {
        before.emplace_back(For{{origin, first, last}, std::move(each), lanes()});
    } else {
        // Each piece is a plain loop, whose addresses the C compiler can step.
        const Var piece = local("piece", Type::I64);
        Block loop;
        const Expr from =
            declare(loop, "from", select(equal(piece, 1), first, select(equal(piece, 0), begin, end - lanes())));
        const Expr to = declare(loop, "to", select(equal(piece, 1), last, from + 1));
        loop.emplace_back(For{{origin, from, to}, std::move(each), lanes()});
        const Expr has_head = store ? both(overlaps, less(0, lead)) : boolean(false);
        before.emplace_back(For{
            {piece, select(has_head, index(0), index(1)), select(both(overlaps, less(last, end)), index(3), index(2))},
            std::move(loop)});
    }
    append_if(out, has_before ? less(first, last) : boolean(true), std::move(before));
    return {axis.index, store ? select(overlaps, begin, first) : begin, select(overlaps, end, last)};
}

/// Whole vectors do most of a row, masked ones its ragged ends, and scalars the points that need a border rule.
Block LoopWriter::row_loops(Row row, const Block& body) {
    Block out;
    const Axis all = row.axis = with_named_bounds(row.axis, out);
    const Interior interior = row.is_aligned ? Interior{.body = body, .has_rows = boolean(true), .inmost = body}
                                             : find_interior(body, all.index, row.band.index, row.first_row, row.rows);
    row.axis = interior.part_of(all, out);
    row.is_whole = both(row.is_whole, interior.has_rows);
    const Expr begin = row.axis.begin, end = row.axis.end;
    const auto masked = [&](const Axis& range) {
        const Var origin = new_origin(all, row.is_aligned);
        Block each = interior.body;
        fetch_in_loops(all.index, load(origin), each);
        return Block{For{{origin, range.begin, range.end}, at_lanes(all, load(origin), range.end, each), lanes()}};
    };
    if (nodes_in(body) > largest_copied_body) {
        append(out, row.for_each_row(masked(row.axis)));
    } else {
        const Axis done = whole_part(row, interior.inmost, out);
        const Axis head{all.index, begin, done.begin}, tail{all.index, done.end, end};
        const bool has_head = !same(begin, done.begin);
        append_if(out,
                  has_head || row.band.index ? either(less(begin, done.begin), less(done.end, end)) : boolean(true),
                  row.for_each_row(has_head ? Block{on_both_sides(head, tail, masked)} : masked(tail)));
    }
    if (interior.begin)
        append(out, row.for_each_row({on_both_sides({all.index, all.begin, begin}, {all.index, end, all.end},
                                                    [&](const Axis& range) {
                                                        return clone({For{range, body}});
                                                    })}));
    return out;
}

Block LoopWriter::points(Foreach loop, size_t lane) {
    Row row{.axis = loop.axes[lane], .first_row = index(0), .rows = index(1), .is_whole = boolean(true)};
    for (const Axis& axis : loop.axes) ranges.try_emplace(axis.index, axis);
    row.is_aligned = keeps_blocks(row.axis, loop.body);
    row.may_repeat = !row.is_aligned && is_repeatable(loop.body, changing);
    loop.axes.erase(loop.axes.begin() + static_cast<ptrdiff_t>(lane));
    const auto found = std::find_if(loop.axes.begin(), loop.axes.end(),
                                    [&](const Axis& axis) { return axis.index == plan.band_axis; });
    if (found == loop.axes.end()) return loop_over(loop.axes, row_loops(std::move(row), loop.body));

    const Axis band = *found;
    loop.axes.erase(found);
    if (plan.band_rows == 0)
        return loop_over(loop.axes,
                         squares(loop.axes.empty() ? Var() : loop.axes.back().index, band, row.axis, loop.body));
    const Var next = local(band.index->name + "_next", Type::I64);
    row.rows = index(plan.band_rows);
    Block each, bands;
    row.before_bands = &bands;
    row.band = {band.index, load(next), minimum(next + row.rows, band.end)};
    row.first_row =
        row.may_repeat ? declare(each, band.index->name + "0", minimum(next, band.end - row.rows)) : load(next);
    row.is_whole = row.may_repeat ? at_least(row.first_row, band.begin) : at_most(next + row.rows, band.end);
    const Expr rows = row.rows;
    append(each, row_loops(std::move(row), loop.body));
    bands.emplace_back(For{{next, band.begin, band.end}, std::move(each), rows});
    return loop_over(loop.axes, std::move(bands));
}

} // namespace kgenc::cpu
