// Transposes, a square of points at a time.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/skewed_rows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::cpu {

using namespace ir;

Block LoopWriter::now_and_then(const Var& step, Block fetches) {
    return fetches.empty() ? fetches : clone({If{equal(step % strip_run, 0), std::move(fetches)}});
}

/// Makes each crossed read along its own rows, for the band from `first_row` and the points from `origin`, and turns
/// that square round. The body then takes row `step` of it. With `points`, the square has only so many, and ends with
/// the band.
Block LoopWriter::turn_reads(const Axis& band, const Var& row, const Expr& first_row, const Expr& origin,
                             const Var& step, Block fetches, Block& body, const Expr& points) {
    Block out;
    std::vector<Expr> reads = crossed_reads(body, band.index, row, changing);
    while (!reads.empty()) {
        // The fields of a record are read together.
        const Expr first = reads[0];
        const int bytes = bytes_of(first->type);
        const Var across = local("d" + row->name, Type::I64);
        Block copies, turns;
        std::erase_if(reads, [&](const Expr& read) {
            if (read->variable != first->variable) return false;
            const Var array = local(read->variable->name + "_square", read->type, {widest_register / bytes});
            out.emplace_back(Declare{.variable = array, .zeroed = bool(points)});
            copies.emplace_back(Store{load(array, {load(across)}), substitute(read, {{row, origin + across}})});
            turns.push_back(transpose_lanes(array));
            replace_value(body, read, load(array, {load(step)}));
            return true;
        });
        Block each = now_and_then(across, std::exchange(fetches, {}));
        append(each, at_lanes(band, first_row, points ? band.end : Expr(), copies));
        out.emplace_back(For{.axis = {across, index(0), points ? points : lanes()},
                             .body = std::move(each),
                             .unroll = bytes >= 4 && !points});
        append(out, std::move(turns));
    }
    return out;
}

/// The `fetches` run once for every few rows, when memory has least else to fetch.
Block LoopWriter::square(const Axis& band, const Axis& row, const Expr& first_row, const Expr& origin, Block fetches,
                         Block body, Callback<void(Block& body, const Var& step)> adapt_store) {
    constexpr int64_t costliest_unrolled = 8;
    const Var step = local("d" + band.index->name, Type::I64);
    const Expr streams = setting.streams ? setting.streams : boolean(false);
    Block while_reading, while_writing;
    append_if(while_reading, negation(streams), fetches);
    append_if(while_writing, streams, std::move(fetches));
    Block out = turn_reads(band, row.index, first_row, origin, step, std::move(while_reading), body);
    const Var further = local("further", Type::I64), part = local("part", Type::I64);
    const auto store_ahead = [&](const Expr& back) {
        return first_store({row.index, origin + lanes() - 1 - back}, {{band.index, band.index + lanes() + further}},
                           body);
    };
    if (const Expr store = store_ahead(index(0))) {
        const int64_t fields = fields_of(*store->variable);
        const Axis lines[] = {{further, index(0), index(strip_run)}, {part, index(0), index(fields)}};
        append_if(while_writing, fetches_for_stores(),
                  loop_over(lines, {prefetch(store_ahead(part * lanes() / fields))}));
    }
    Block each{Declare{band.index, first_row + step}};
    append(each, now_and_then(step, std::move(while_writing)));
    append_if(each, is_large, fetch_straight_reads(band.index, row.index, origin, body));
    // The square then stays in registers.
    const bool unroll = cost_of(body) <= costliest_unrolled && !contains_expr(body, [](const Expr& expr) {
                            return expr->variable && expr->variable->rank() > 0 && bytes_of(expr->type) < 4;
                        });
    adapt_store(body, step);
    append(each, at_lanes(row, origin, {}, body));
    out.emplace_back(For{.axis = {step, index(0), lanes()}, .body = std::move(each), .unroll = unroll});
    return out;
}

/// For a plane with a side shorter than a vector.
Block LoopWriter::masked_squares(const Axis& band, const Axis& row, Block body) {
    const Var first_row = local(band.index->name + "0", Type::I64), origin = local(row.index->name + "0", Type::I64);
    const Var step = local("d" + band.index->name, Type::I64);
    Block each, point{Declare{band.index, first_row + step}};
    const Expr points = declare(each, "points", minimum(row.end - origin, lanes()));
    append(each, turn_reads(band, row.index, load(first_row), load(origin), step, {}, body, points));
    append(point, at_lanes(row, load(origin), row.end, body));
    each.emplace_back(For{{step, index(0), minimum(band.end - first_row, lanes())}, std::move(point)});
    return clone({For{
        {origin, row.begin, row.end}, {For{{first_row, band.begin, band.end}, std::move(each), lanes()}}, lanes()}});
}

/// The points whose elements make an aligned vector. One of records is several of their elements.
Expr LoopWriter::aligning(const Expr& place) const {
    const int64_t fields = fields_of(*place->variable);
    return fields % 2 == 0 ? maximum(lanes() / (fields & -fields), 1) : lanes();
}

/// The points of a long side that come before the first square whose `place` is aligned.
Expr LoopWriter::square_lead(const Axis& side, const Expr& place, Block& out) const {
    constexpr int64_t least_aligned = 8;
    const Expr is_short = less(side.end - side.begin, lanes() * least_aligned);
    return declare(out, side.index->name + "_lead", select(is_short, index(0), lead_in(place, aligning(place))));
}

/// Rows that all start alike in a line are streamed as they are, and others once they have been shifted into line.
LoopWriter::SquareStores LoopWriter::square_stores(const Axis& band, const Axis& row, const Block& body,
                                                   Block& out) const {
    const auto store_in = [&](const Expr& at) { return first_store(row, {{band.index, at}}, body); };
    const Expr store = store_in(band.begin);
    SquareStores stores{index(0), boolean(false)};
    if (!store) return stores;
    const bool may_repeat = is_repeatable(body, changing);
    const int64_t most_rows = 2 * plan.band_part;
    if (may_repeat) stores.lead = square_lead(row, store, out);
    const Expr is_even = named(out, "is_even",
                               both(equal(lead_in(store, aligning(store)), stores.lead),
                                    equal(lead_in(store_in(band.begin + 1), aligning(store)), stores.lead)));
    const Expr suits = may_repeat ? suits_skewing(band, row, body, most_rows, setting) : boolean(false);
    if (!is_constant(suits, 0)) {
        stores.is_skewed = declare(out, "is_skewed", both(both(can_stream(), negation(is_even)), suits));
        stores.lead = declare(out, "lead", select(stores.is_skewed, index(0), stores.lead));
        // The first and last squares of the band may reach outside it.
        stores.kept = local("kept", store->type, {most_rows + 2 * widest_register / bytes_of(store->type)});
        out.emplace_back(Declare{.variable = stores.kept, .zeroed = false});
    }
    // Vectors that are part of a register do not stream, and must still be asked for ahead.
    const Expr is_full = either(negation(fills_lines()), at_least(lanes() * bytes_of(store->type), widest_register));
    stream_if(both(either(is_even, stores.is_skewed), is_full), out);
    return stores;
}

/// A strip of the row goes down the whole band, so that what is crossed is read in the order of memory. Where points
/// may be repeated, the squares at the edges overlap their neighbours; otherwise scalars do what is left.
Block LoopWriter::squares(const Var& plane, const Axis& own_band, const Axis& own_row, const Block& body) {
    constexpr int64_t least_filled = 16, small_plane_bytes = 384 << 10;
    Block out;
    const Axis band = with_named_bounds(own_band, out), row = with_named_bounds(own_row, out);
    const bool may_repeat = is_repeatable(body, changing);
    const auto squares_end = [&](const Axis& axis) {
        const Expr length = axis.end - axis.begin;
        return declare(out, axis.index->name + "_last",
                       may_repeat ? select(less(length, lanes()), axis.begin, axis.end)
                                  : axis.begin + whole_multiples(length, lanes()));
    };
    const Expr band_end = squares_end(band), row_end = squares_end(row);
    std::vector<Expr> reads = crossed_reads(body, band.index, row.index, changing);
    const SquareStores stores = square_stores(band, row, body, out);
    const Expr& lead = stores.lead;
    const Expr band_lead =
        may_repeat && !reads.empty()
            ? square_lead(band, substitute(reads[0], {{band.index, band.begin}, {row.index, row.begin}}), out)
            : index(0);

    const Var first = local("strip", Type::I64), next_row = local(band.index->name + "_next", Type::I64);
    const Var next = local(row.index->name + "_next", Type::I64);
    const int64_t bytes = reads.empty() ? 1 : bytes_of(reads[0]->type) * fields_of(*reads[0]->variable);
    const Expr is_small = at_most(row.end - row.begin, small_plane_bytes / bytes / maximum(band.end - band.begin, 1));
    const Expr strip = declare(out, "width", select(is_small, row.end - row.begin + lanes(), index(widest_register)));
    Block each_strip;
    // After the last strip comes the first of the next task, or of the next plane.
    const Expr is_last = declare(each_strip, "is_last", at_least(first + strip, row_end));
    Expr next_band = band.end;
    if (plane) {
        const Axis& all = ranges.at(band.index);
        const Expr ends_plane = declare(each_strip, "ends_plane", both(is_last, equal(band.end, all.end)));
        next_band = select(ends_plane, all.begin, band.end);
        for (Expr& read : reads) read = substitute(read, {{plane, plane + cast(Type::I64, ends_plane)}});
    }
    const Expr first_ahead = declare(each_strip, band.index->name + "_ahead", select(is_last, next_band, band.begin));
    const Expr along_ahead = declare(each_strip, "along", index(0));
    const Expr across_ahead = declare(each_strip, "across", select(is_last, row.begin, first + strip));
    Block each;
    const Expr first_row =
        declare(each, band.index->name + "0", minimum(maximum(next_row, band.begin), band_end - lanes()));
    const Expr origin = declare(each, row.index->name + "0", minimum(maximum(next, row.begin), row_end - lanes()));
    const auto skew = [&](Block& point, const Var& step) {
        if (!stores.kept) return;
        skew_store(point, band.index, row,
                   {stores.is_skewed, load(stores.kept, {next_row - band.begin + lanes() + step}),
                    lead_in(first_store(row, {{band.index, load(band.index)}}, body), lanes()), load(next),
                    row.begin + whole_multiples(row.end - row.begin, lanes())},
                   setting);
    };
    append(each, square(band, row, first_row, origin,
                        fetch_strip(reads, band, row.index, first_ahead, along_ahead, across_ahead), body, skew));
    const For along{{next, load(first), minimum(first + strip, row_end)}, std::move(each), lanes()};
    each_strip.emplace_back(
        For{{next_row, select(less(0, band_lead), band.begin + band_lead - lanes(), band.begin), band_end},
            {along},
            lanes()});
    append_if(out, less(row.begin, row_end),
              {For{{first, select(less(0, lead), row.begin + lead - lanes(), row.begin), row_end},
                   std::move(each_strip),
                   strip}});
    const Axis rest{row.index, select(less(band.index, band_end), row_end, row.begin), row.end};
    Block leftovers;
    // Rows of wider elements that are this short have a plan of their own.
    const Expr side = minimum(band.end - band.begin, row.end - row.begin);
    const Expr is_thin = bytes_of(reads.empty() ? Type::I64 : reads[0]->type) > 2 || uses_records(body)
                             ? boolean(false)
                             : both(has_masks(), both(less(side, lanes()), at_most(lanes(), side * least_filled)));
    append_if(leftovers, is_thin, is_constant(is_thin, 0) ? Block{} : masked_squares(band, row, body),
              clone({For{band, {For{rest, body}}}}));
    append_if(out, either(less(band_end, band.end), less(row_end, row.end)), std::move(leftovers));
    return out;
}

} // namespace kgenc::cpu
