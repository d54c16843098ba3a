// The loops over a row of points, or a band of rows.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/interior.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

/// A run of points along the lanes' axis, in one row or a band of them.
struct LoopWriter::Row {
    Axis axis;
    Axis band;      ///< the rows that are this run's own; no index if there is no band
    Expr first_row; ///< of the rows that are done at once, which may reach back before its own
    Expr rows;
    Expr is_whole; ///< whether there are that many
    bool may_repeat = false, is_aligned = false;

    Block for_each_row(Block body) const { return band.index ? clone({For{band, std::move(body)}}) : body; }
};

namespace {

/// A body with more nodes is written once, under a mask, and not again for whole vectors.
constexpr int64_t largest_copied_body = 1500;
/// A costlier point, or a row of fewer vectors, gains nothing from aligned stores.
constexpr int64_t costliest_aligned = 400, least_aligned_vectors = 8;
constexpr int64_t line_bytes = 64;

int64_t nodes_in(Statements body) {
    int64_t nodes = 0;
    visit_exprs(body, [&](const Expr&) { nodes++; });
    return nodes;
}

/// Runs `action` on one range and then the other, from one copy of its code.
Stmt on_both_sides(const Axis& first, const Axis& second, Callback<Block(const Axis&)> action) {
    const Var side = local("side", Type::I64);
    Block body;
    const Expr begin = declare(body, "from", select(equal(side, 0), first.begin, second.begin));
    const Expr end = declare(body, "to", select(equal(side, 0), first.end, second.end));
    append(body, action({first.index, begin, end}));
    return For{{side, index(0), index(2)}, std::move(body)};
}

} // namespace

Block LoopWriter::whole_vectors(const Row& row, const Expr& origin, const Block& body) {
    Block each = fetch_ahead(row.axis, origin, body);
    append(each, at_lanes(row.axis, origin, {}, body));
    if (!row.band.index) return each;
    const Var step = local("d" + row.band.index->name, Type::I64);
    each.insert(each.begin(), Declare{row.band.index, row.first_row + step});
    return {For{.axis = {step, index(0), row.rows}, .body = std::move(each), .unroll = true}};
}

/// Whole vectors do most of a row, masked ones its ragged ends, and scalars the points that need a border rule. Where
/// points may be repeated, a whole vector that overlaps its neighbour does an end instead, unless the row is streamed:
/// a line that is written both ways is very slow.
Block LoopWriter::row_loops(Row row, const Block& body) {
    Block out;
    const std::string name = row.axis.index->name;
    const Axis all = row.axis = with_named_bounds(row.axis, out);
    const Interior interior = row.is_aligned ? Interior{.body = body, .has_rows = boolean(true), .inmost = body}
                                             : find_interior(body, all.index, row.band.index, row.first_row, row.rows);
    if (interior.begin) {
        row.axis.begin = declare(out, name + "_inner_begin", minimum(maximum(all.begin, interior.begin), all.end));
        row.axis.end = declare(out, name + "_inner_end", maximum(minimum(all.end, interior.end), row.axis.begin));
    }
    const Expr begin = row.axis.begin, end = row.axis.end;
    const auto masked = [&](const Axis& range) {
        const Var origin = new_origin(all, row.is_aligned);
        return Block{
            For{{origin, range.begin, range.end}, at_lanes(all, load(origin), range.end, interior.body), lanes()}};
    };
    if (nodes_in(body) > largest_copied_body) {
        append(out, row.for_each_row(masked(row.axis)));
    } else {
        Substitution start;
        if (row.band.index) start[row.band.index] = row.first_row;
        const bool aligns = !row.is_aligned && cost_of(body) <= costliest_aligned;
        const Expr store = aligns ? first_store(row.axis, start, interior.inmost) : Expr();
        const Expr streams = store && setting.streams ? setting.streams : boolean(false);
        const Expr unit =
            named(out, "unit",
                  store ? select(streams, maximum(lanes(), line_bytes / bytes_of(store->type)), lanes()) : lanes());
        const Expr lead = named(
            out, "lead",
            store ? select(less(end - begin, unit * least_aligned_vectors), index(0), lead_in(store, unit)) : index(0));
        const Expr is_whole = named(out, "is_whole", both(row.is_whole, interior.has_rows));
        const Expr overlaps = named(
            out, "overlaps",
            row.may_repeat ? both(both(is_whole, negation(streams)), at_least(end - begin, lanes())) : boolean(false));
        const Expr first =
            named(out, name + "_first", is_constant(lead, 0) ? begin : select(overlaps, begin, begin + lead));
        const Expr last =
            declare(out, name + "_last",
                    select(overlaps, end, select(is_whole, first + whole_multiples(end - first, unit), first)));
        const Var origin = new_origin(all, row.is_aligned),
                  next = row.may_repeat ? local(name + "_next", Type::I64) : origin;
        Block each;
        if (row.may_repeat)
            each.emplace_back(Declare{origin, minimum(store ? maximum(next, first) : load(next), last - lanes())});
        append(each, whole_vectors(row, load(origin), interior.inmost));
        const Expr from = store ? select(both(overlaps, less(0, lead)), begin + lead - lanes(), first) : first;
        out.emplace_back(For{{next, from, last}, std::move(each), lanes()});
        const Axis head{all.index, begin, first}, tail{all.index, last, end};
        append_if(out, negation(overlaps),
                  row.for_each_row(same(begin, first) ? masked(tail) : Block{on_both_sides(head, tail, masked)}));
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
    if (plan.band_rows == 0) return loop_over(loop.axes, squares(band, row.axis, loop.body));
    const Var next = local(band.index->name + "_next", Type::I64);
    row.rows = index(plan.band_rows);
    Block each;
    row.band = {band.index, load(next), minimum(next + row.rows, band.end)};
    row.first_row =
        row.may_repeat ? declare(each, band.index->name + "0", minimum(next, band.end - row.rows)) : load(next);
    row.is_whole = row.may_repeat ? at_least(row.first_row, band.begin) : at_most(next + row.rows, band.end);
    const Expr rows = row.rows;
    append(each, row_loops(std::move(row), loop.body));
    return loop_over(loop.axes, {For{{next, band.begin, band.end}, std::move(each), rows}});
}

} // namespace kgenc::cpu
