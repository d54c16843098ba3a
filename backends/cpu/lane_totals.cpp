// Reductions along the lanes.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/early_reads.hpp"
#include "backends/cpu/folds.hpp"
#include "backends/cpu/interior.hpp"
#include "backends/cpu/positions.hpp"
#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/divergence.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// A costlier term gains nothing from more than one running total.
constexpr int64_t costliest_interleaved = 48;
constexpr int64_t interleaved_totals = 4;

/// The masked vectors take a window's edges afterwards, and add them plainly. That is too late for a position, and too
/// rough for a float sum whose range may reach far outside the buffer.
Interior interior_of(const Reduction& loop) {
    const Axis& axis = loop.axes[0];
    Interior interior = find_interior(loop.body, axis.index);
    if (!interior.begin) return interior;
    const IndexForms forms({}, {});
    const auto end = forms.of(axis.end), inner_end = forms.of(interior.end);
    const bool stays_near =
        is_constant(axis.begin, 0) && end && inner_end && same(end->base, inner_end->base) && end->constant <= 0;
    if (positions_in(loop).empty() && (stays_near || std::ranges::none_of(loop.accumulators, is_float_sum)))
        return interior;
    return {.body = loop.body};
}

} // namespace

/// The same reduction with a term for each run of a few vectors, which have totals of their own so that runs overlap in
/// the processor. A search among floats leaves NaN out of account: a run that may have one becomes the `last`.
Reduction LoopWriter::in_runs(Reduction loop, const Axis& axis, const Expr& start, const Expr& last, bool is_aligned) {
    const Var step = local("d" + axis.index->name, Type::I64), origin = new_origin(axis, is_aligned);
    Block each{Declare{origin, start + step * lanes()}}, after;
    append(each, fetch_ahead(axis, load(origin), loop.body, true));
    const std::vector<size_t> positions = positions_in(loop);
    const bool ignores_nan = ignore_nan(loop);
    loop.axes.push_back(axis);
    Reduction runs = nest_reduction(loop, 1), inner = *runs.body[0].as<Reduction>();
    rename(inner.body, {{inner.axes[0].index, axis.index}});
    ignore_ties(inner, positions);
    runs.body = inner.start;

    // Within a run, a position is a constant.
    for (const size_t k : positions) {
        const Accumulator& position = inner.accumulators[k];
        for (Stmt& stmt : inner.body)
            if (auto* term = stmt.as<Declare>(); term && term->variable == position.term) term->value = step * lanes();
        const Var whole = declare(after, "at", minimum(start + setting.lane + position.total, axis.end))->variable;
        rename(runs.combine, {{position.total, whole}});
        runs.accumulators[k].term = whole;
    }
    Block first;
    for (const Accumulator& accumulator : inner.accumulators)
        append(first, for_each_element(accumulator.total, [&](const std::vector<Expr>& at) {
                   return Block{Store{load(accumulator.total, at), load(accumulator.term, at)}};
               }));
    if (ignores_nan) {
        const Expr term = load(inner.accumulators[0].term), sum = declare(runs.body, "sum", number(term->type, 0));
        first.emplace_back(Store{sum, term});
        inner.combine.emplace_back(Store{sum, binary(Op::Add, sum, term)});
        after.emplace_back(If{any_lane(unary(Op::IsNan, sum)), {Store{last, start}, Break{}}});
    }
    inner.body.emplace_back(If{equal(step, 0), std::move(first), std::move(inner.combine)});
    append(each, at_lanes(axis, load(origin), {}, inner.body));
    runs.body.emplace_back(
        For{.axis = {step, index(0), index(interleaved_totals)}, .body = std::move(each), .unroll = true});
    append(runs.body, std::move(after));
    return runs;
}

/// Gives each lane a total of its own, over one axis.
Block LoopWriter::lane_totals(Reduction loop) {
    Block out;
    const bool is_aligned = keeps_blocks(loop.axes[0], loop.body);
    const Axis all = with_named_bounds(loop.axes[0], out);
    append(out, divide_once_a_row(loop.body, {&all, 1}, less(all.begin, all.end)));
    const std::vector<size_t> positions = positions_in(loop);
    const Interior interior = is_aligned ? Interior{.body = loop.body} : interior_of(loop);
    ranges.try_emplace(all.index, all);
    const Axis axis = interior.part_of(all, out);
    Reduction ragged = loop;
    loop.body = interior.body;
    const int64_t vectors = cost_of(loop.body) <= costliest_interleaved ? interleaved_totals : 1;
    const Expr run = lanes() * vectors;
    const Expr last = declare(
        out, axis.index->name + "_last",
        axis.begin + whole_multiples(is_constant(axis.begin, 0) ? axis.end : maximum(axis.end - axis.begin, 0), run));
    const Var start = new_origin(axis, is_aligned);
    Reduction runs = vectors > 1 ? in_runs(loop, axis, load(start), last, is_aligned) : loop;
    for (Reduction* totals : {&runs, &ragged})
        start_positions(*totals, positions, less(axis.begin, axis.end), minimum(axis.begin + setting.lane, axis.end));
    append(out, accumulate(runs, {{start, axis.begin, last}, run, 1, [&](Block point) {
                                      if (vectors > 1) return point;
                                      Block each = fetch_ahead(axis, load(start), loop.body, true);
                                      append(each, at_lanes(axis, load(start), {}, point));
                                      return each;
                                  }}));
    append(ragged.body, std::move(ragged.combine));
    const auto singly = [&](const Axis& range, const Expr& end) {
        const Var origin = new_origin(axis, is_aligned);
        Block each = fetch_ahead(axis, load(origin), loop.body, true);
        append(each, at_lanes(all, load(origin), end, ragged.body));
        return Block{For{{origin, range.begin, range.end}, std::move(each), lanes()}};
    };
    const auto masked = [&](const Axis& range) { return singly(range, range.end); };
    Axis tail{all.index, last, all.end};
    if (interior.begin) {
        out.push_back(on_both_sides({all.index, all.begin, axis.begin}, tail, masked));
        return out;
    }
    // Much of a short row comes after its last run.
    if (plan.batch && vectors > 1) {
        const Expr whole_end =
            declare(out, axis.index->name + "_whole", last + whole_multiples(all.end - last, lanes()));
        append(out, singly({all.index, last, whole_end}, {}));
        tail.begin = whole_end;
    }
    append(out, masked(tail));
    return out;
}

/// Sums small terms into 64 bits through blocks whose sums fit 32, and so in twice the lanes. Null for other totals.
std::optional<Block> LoopWriter::in_narrow_sums(const Reduction& loop) {
    constexpr int64_t block_terms = 1 << 15;
    constexpr Range small{-(1 << 16) + 1, (1 << 16) - 1};
    const auto is_small = [&](const Accumulator& sum) {
        return sum.kind == Combine::Sum && is_integer(sum.total->type) && bytes_of(sum.total->type) == 8 &&
               values.of(load(sum.term, std::vector(sum.term->extents.size(), index(0)))).within(small);
    };
    const Axis& axis = loop.axes.back();
    if (!std::ranges::all_of(loop.accumulators, is_small) ||
        !values.of(axis.end).within({-largest_size, 4 * largest_size}) || trip_count({&axis, 1}))
        return {};
    const Var first = local("block", Type::I64);
    ranges.try_emplace(axis.index, axis);
    Reduction block{.axes = {{axis.index, load(first), minimum(first + block_terms, axis.end)}}, .body = loop.body};
    Block each;
    for (const Accumulator& sum : loop.accumulators) {
        const Var total = local(sum.total->name + "_block", Type::I32, sum.total->extents);
        const Var term = local(sum.term->name + "_narrow", Type::I32, sum.total->extents);
        const auto add = [&](const Var& into, const Var& part) {
            return for_each_element(into, [&](const std::vector<Expr>& at) {
                return Block{
                    Store{load(into, at), combined(Combine::Sum, load(into, at), cast(into->type, load(part, at)))}};
            });
        };
        block.accumulators.push_back({total, term, Combine::Sum});
        block.start.emplace_back(Declare{total});
        append(block.body,
               declare_from(term, [&](const std::vector<Expr>& at) { return cast(Type::I32, load(sum.term, at)); }));
        append(block.combine, add(total, term));
        append(each, add(sum.total, total));
    }
    Block sums = reduction(std::move(block), 0), out = loop.start;
    append(sums, std::move(each));
    append(out, loop_over(std::span(loop.axes).first(loop.axes.size() - 1),
                          {For{{first, axis.begin, axis.end}, std::move(sums), index(block_terms)}}));
    return out;
}

Block LoopWriter::reduction(Reduction loop, size_t lane) {
    std::rotate(loop.axes.begin() + static_cast<ptrdiff_t>(lane), loop.axes.begin() + static_cast<ptrdiff_t>(lane) + 1,
                loop.axes.end());
    if (auto narrow = in_narrow_sums(loop)) return std::move(*narrow);
    const std::vector<Accumulator> results = loop.accumulators;
    Renaming own;
    for (const Accumulator& result : results)
        own[result.total] = local(result.total->name + "_lanes", result.total->type, result.total->extents);
    Block renamed{std::move(loop)}, out;
    rename(renamed, own);
    const Reduction& totals = *renamed[0].as<Reduction>();
    if (totals.axes.size() == 1) {
        out = lane_totals(totals);
    } else {
        Reduction rows = nest_reduction(totals, totals.axes.size() - 1);
        for (const Axis& axis : rows.axes) ranges.try_emplace(axis.index, axis);
        // The plan names the axis by its own index.
        rename(rows.body, {{axes_of(rows.body[0])[0].index, totals.axes.back().index}});
        rows.body = lane_totals(*rows.body[0].as<Reduction>());
        out = {std::move(rows)};
        serialise(out);
    }

    const bool folds = !unfolded.contains(results[0].total);
    if (folds) append(out, fold_lanes(totals, lanes()));
    const auto whole = [&](const Expr& total) { return folds ? one_lane(total, index(0)) : total; };
    for (const Accumulator& result : results) {
        const Var &total = result.total, &lanes_total = own.at(total);
        const bool is_scalar = total->extents.empty();
        out.emplace_back(Declare{total, is_scalar ? whole(load(lanes_total)) : Expr(), false});
        if (is_scalar) continue;
        append(out, for_each_element(total, [&](const std::vector<Expr>& at) {
                   return Block{Store{load(total, at), whole(load(lanes_total, at))}};
               }));
    }
    return out;
}

} // namespace kgenc::cpu
