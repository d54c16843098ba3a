// The loops over a row of points, or a band of rows.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/early_reads.hpp"
#include "backends/cpu/interior.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/abreast.hpp"
#include "codegen/passes/early_checks.hpp"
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
/// Of a row of a window, to be worth more than storing a result and loading it again.
constexpr int64_t least_carried_cost = 16;
constexpr int64_t line_bytes = 64;
constexpr int64_t narrow_vectors = 4, narrow_rows = 64;

int64_t nodes_in(Statements body) {
    int64_t nodes = 0;
    visit_exprs(body, [&](const Expr&) { nodes++; });
    return nodes;
}

} // namespace

Block LoopWriter::Row::for_each_row(Block body) const {
    return band.index ? clone({For{band, std::move(body)}}) : body;
}

std::vector<WindowRows> LoopWriter::windows_of(const Row& row, const Block& body, int64_t least_cost) {
    return row.band.index ? find_window_rows(body, row.band.index, least_cost) : std::vector<WindowRows>{};
}

std::vector<Axis> LoopWriter::whole_axes(const Row& row) const {
    std::vector<Axis> axes{ranges.at(row.axis.index)};
    if (row.band.index) axes.push_back(ranges.at(row.band.index));
    return axes;
}

Block LoopWriter::vectors_abreast(const Axis& axis, const Expr& origin, const Block& body) {
    const Axis vectors{local("vector", Type::I64), index(0), index(plan.vectors_abreast)};
    Block each = body;
    fetch_in_loops(axis.index, origin + vectors.index * lanes(), each);
    each = at_lanes(axis, origin + vectors.index * lanes(), {}, each);
    if (!abreast_loops({&vectors, 1}, each).inner.empty()) return run_abreast(vectors, std::move(each));
    return {For{vectors, std::move(each)}};
}

/// For the vector of each row that starts at `origin`. What the row's first vector needs goes in `before`.
Block LoopWriter::whole_vectors(const Row& row, const Expr& origin, Block fetches, Block body, Block& before) {
    constexpr int64_t stores_ahead = 512;
    const Var step = row.band.index ? local("d" + row.band.index->name, Type::I64) : Var();
    const auto in_each_row = [&](Block each) -> Block {
        if (!row.band.index || each.empty()) return each;
        each.insert(each.begin(), Declare{row.band.index, row.first_row + step});
        Renaming renaming{{row.band.index, bounded_index(ranges.at(row.band.index))}};
        return clone({For{.axis = {step, index(0), row.rows}, .body = std::move(each), .unroll = true}}, renaming);
    };
    // A branch between a band's rows would keep the C compiler from sharing their work.
    Block out;
    // Asking several times for each line of each row costs more than it gains.
    const Expr asks = row.band.index ? fills_lines() : boolean(true);
    append_if(out, asks, in_each_row(std::move(fetches)));
    const Expr store =
        row.is_aligned ? Expr() : first_store({row.axis.index, origin + stores_ahead}, rows_ahead(), body);
    if (store) append_if(out, both(fetches_for_stores(), fills_lines()), in_each_row({prefetch(store)}));
    const auto windows = windows_of(row, body, least_carried_cost);
    if (!windows.empty()) append(out, carry_rows(row, windows, origin, step, body, before));
    if (row.band.index && windows.empty() && has_weighted_window(body, row.band.index)) {
        // The rows take each weight together, so that few of the loads that they share are held at once.
        const For rows = *in_each_row(at_lanes(row.axis, origin, {}, body))[0].as<For>();
        if (!abreast_loops({&rows.axis, 1}, rows.body, 1).inner.empty()) {
            append(out, run_abreast(rows.axis, rows.body, 1));
            return out;
        }
    }
    const bool puts_off = row.band.index && windows.empty() && setting.streams && can_put_off_stores(body);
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
    const Expr store = !row.is_aligned && (cost_of(body) <= costliest_aligned || plan.vectors_abreast > 1)
                           ? first_store(axis, start, body)
                           : Expr();
    const Expr run = lanes() * plan.vectors_abreast;
    Expr unit = run, lead = index(0), overlaps = boolean(false), streams = boolean(false);
    if (store) {
        const int64_t bytes = bytes_of(store->type), line = line_bytes / bytes;
        const Expr is_even =
            both(equal(exact(Op::BitAnd, end - begin, line - 1), 0), equal(lead_in(store, index(line)), 0));
        Expr suits = either(at_least(end - begin, (row.band.index ? long_band_bytes : long_row_bytes) /
                                                      (bytes * fields_of(*store->variable))),
                            is_even);
        if (row.band.index) {
            const Expr below = first_store(axis, {{row.band.index, start.at(row.band.index) + 1}}, body);
            suits = both(suits, equal(lead_in(below, index(line)), lead_in(store, index(line))));
        }
        streams = stream_if(suits, out);
        unit = named(out, "unit", select(streams, maximum(unit, line), unit));
        lead = declare(out, "lead",
                       select(less(end - begin, unit * least_aligned_vectors), lead,
                              lead_in(store, plan.vectors_abreast > 1 ? minimum(unit, line) : unit)));
    }
    const Expr is_whole = named(out, "is_whole", row.is_whole);
    if (row.may_repeat && is_constant(is_safe, 1))
        overlaps = declare(out, "overlaps", both(both(is_whole, negation(streams)), at_least(end - begin, run)));
    const Expr first = named(out, name + "_first", begin + lead);
    const Expr last = declare(out, name + "_last", select(is_whole, first + whole_multiples(end - first, unit), first));

    const Var origin = new_origin(axis, row.is_aligned);
    // This comes first, as a row that data picks is no longer seen once its index has been copied.
    Block fetches = plan.vectors_abreast > 1 ? Block{} : fetch_ahead(axis, load(origin), body);
    Block before = read_once_a_row(body, whole_axes(row), changing, !setting.streams), each;
    append(before, divide_once_a_row(body, whole_axes(row), boolean(true)));
    if (!is_constant(is_safe, 1)) {
        // The masked vectors, which check each access, take over from here.
        const Expr is_unsafe = substitute(negation(is_safe), {{axis.index, origin + setting.lane}});
        each.emplace_back(If{any_lane(is_unsafe), {Store{last, load(origin)}, Break{}}});
    }
    const bool has_before = !before.empty();
    if (plan.vectors_abreast > 1) {
        append(each, vectors_abreast(axis, load(origin), body));
    } else {
        fetch_in_loops(axis.index, load(origin), body);
        append(each, whole_vectors(row, load(origin), std::move(fetches), std::move(body), out));
    }
    if (is_constant(overlaps, 0)) {
        before.emplace_back(For{{origin, first, last}, std::move(each), run});
    } else {
        // Each piece is a plain loop, whose addresses the C compiler can step.
        const Var piece = local("piece", Type::I64);
        Block loop;
        const Expr from =
            declare(loop, "from", select(equal(piece, 1), first, select(equal(piece, 0), begin, end - run)));
        const Expr to = declare(loop, "to", select(equal(piece, 1), last, from + 1));
        loop.emplace_back(For{{origin, from, to}, std::move(each), run});
        const Expr has_head = store ? both(overlaps, less(0, lead)) : boolean(false);
        before.emplace_back(For{
            {piece, select(has_head, index(0), index(1)), select(both(overlaps, less(last, end)), index(3), index(2))},
            std::move(loop)});
    }
    append_if(out, has_before ? less(first, last) : boolean(true), std::move(before));
    return {axis.index, store ? select(overlaps, begin, first) : begin, select(overlaps, end, last)};
}

/// An end that takes a masked vector anyway fills it.
Axis LoopWriter::between_masked(const Axis& inner, const Axis& reached, Block& out) const {
    const std::string& name = inner.index->name;
    const Expr head = whole_multiples(inner.begin - reached.begin + lanes() - 1, lanes());
    const Expr begin = declare(out, name + "_plain_begin", minimum(reached.begin + head, reached.end));
    const Expr length = declare(out, name + "_plain", maximum(inner.end - begin, 0));
    const Expr end = begin + select(less(inner.end, reached.end), whole_multiples(length, lanes()), length);
    return {inner.index, begin, declare(out, name + "_plain_end", minimum(end, reached.end))};
}

/// Does the points of `reached` that are not `done`. The rows of a band share each vector's masks.
Block LoopWriter::masked_part(const Row& row, const Axis& reached, const Axis& done, const Ends& ends) {
    const auto masked = [&](const Axis& range) {
        const Var origin = new_origin(reached, row.is_aligned);
        Block body = ends.ragged().body, each;
        fetch_in_loops(reached.index, load(origin), body, true);
        each = fetch_ahead(reached, load(origin), ends.interior.body);
        // A masked load waits for the line of its last lane too, even if that is not active.
        append(each, fetch_next_rows(reached.index, origin + lanes() - 1, ends.interior.body));
        if (row.height && !constant_value(row.height)) {
            if (const Expr store = first_store({reached.index, load(origin)}, rows_ahead(), ends.interior.body))
                each.push_back(prefetch(store));
            substitute(each, {{row.band.index, row.band.index + (row.height - row.rows)}});
        }
        if (const auto windows = windows_of(row, body, 0); !windows.empty()) {
            each = slide_rows(row, range, windows, load(origin), std::move(each), std::move(body));
        } else {
            append(each, at_lanes(reached, load(origin), range.end, body));
            each = row.for_each_row(std::move(each));
        }
        return Block{For{{origin, range.begin, range.end}, std::move(each), lanes()}};
    };
    const Axis head{reached.index, reached.begin, done.begin}, tail{reached.index, done.end, reached.end};
    return same(head.begin, head.end) ? masked(tail) : Block{on_both_sides(head, tail, masked)};
}

LoopWriter::Ends LoopWriter::ends_of(const Row& row, const Block& body) const {
    Ends ends{row.is_aligned ? Interior{.body = body} : find_interior(body, row.axis.index)};
    if (!ends.interior.begin || !plan.kept_rows.empty() || !plan.walked.empty()) return ends;
    Block each = body;
    Block weights = read_once_a_row(each, whole_axes(row), changing, false);
    ends.edges = find_edges(each, row.axis.index, changing);
    if (ends.edges) ends.weights = std::move(weights);
    return ends;
}

/// Whole vectors do most of a row and masked ones its ends, but for what only scalars can apply a border rule to.
Block LoopWriter::row_loops(Row row, const Block& body, Ends ends) {
    Block out;
    const Axis all = with_named_bounds(row.axis, out);
    const Interior& interior = ends.interior;
    const auto& edges = ends.edges;
    Block weights = std::move(ends.weights);
    const Interior& ragged = ends.ragged();
    const Axis reached = ragged.part_of(all, out);
    Axis done{all.index, reached.begin, reached.begin};
    if (nodes_in(body) <= largest_copied_body) {
        const Band band{row.band.index ? ranges.at(row.band.index) : Axis{}, row.first_row, row.rows};
        const Inmost inmost = row.is_aligned ? Inmost{{.body = body}, boolean(true)}
                                             : find_inmost(interior.body, ranges.at(all.index), band);
        row.axis = inmost.part_of(edges ? interior.part_of(reached, out) : reached, out);
        if (edges || inmost.begin) row.axis = between_masked(row.axis, reached, out);
        row.is_whole = both(row.is_whole, inmost.has_rows);
        done = whole_part(row, inmost.body, out);
    }
    const bool may_skip = !same(reached.begin, done.begin) || row.band.index || !weights.empty();
    append(weights, masked_part(row, reached, done, ends));
    append_if(out, may_skip ? either(less(reached.begin, done.begin), less(done.end, reached.end)) : boolean(true),
              std::move(weights));
    if (ragged.begin)
        append_if(out, either(less(all.begin, reached.begin), less(reached.end, all.end)),
                  row.for_each_row({on_both_sides({all.index, all.begin, reached.begin},
                                                  {all.index, reached.end, all.end}, [&](const Axis& range) {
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
    if (found == loop.axes.end()) return loop_over(loop.axes, row_loops(row, loop.body, ends_of(row, loop.body)));

    const Axis band = *found;
    loop.axes.erase(found);
    if (plan.band_rows == 0)
        return loop_over(loop.axes,
                         squares(loop.axes.empty() ? Var() : loop.axes.back().index, band, row.axis, loop.body));
    const Var next = local(band.index->name + "_next", Type::I64);
    row.rows = index(plan.band_rows);
    Block each, bands;
    row.before_bands = &bands;
    row.band.index = band.index;
    Ends ends = ends_of(row, loop.body);
    // A row of a few vectors is mostly ends. Those go down many rows, to make up for what their masks cost.
    const Expr length = binary(Op::Subtract, row.axis.end, row.axis.begin);
    const Expr is_narrow =
        !ends.edges || plan.bands_planes()
            ? boolean(false)
            : declare(bands, "is_narrow", both(has_masks(), at_most(length, lanes() * narrow_vectors)));
    const Expr height = row.height = named(bands, "height", select(is_narrow, index(narrow_rows), row.rows));
    row.band = {band.index, load(next), minimum(next + height, band.end)};
    row.first_row =
        row.may_repeat ? declare(each, band.index->name + "0", minimum(next, band.end - row.rows)) : load(next);
    row.is_whole = row.may_repeat ? at_least(row.first_row, band.begin) : at_most(next + row.rows, band.end);
    row.is_whole = both(negation(is_narrow), row.is_whole);
    append(each, row_loops(std::move(row), loop.body, std::move(ends)));
    bands.emplace_back(For{{next, band.begin, band.end}, std::move(each), height});
    return loop_over(loop.axes, std::move(bands));
}

} // namespace kgenc::cpu
