// Reductions along the lanes.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/positions.hpp"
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

} // namespace

/// Gives each lane a total of its own, over one axis. Each run of a few vectors has its own too, so that runs overlap
/// in the processor.
Block LoopWriter::lane_totals(const Reduction& loop) {
    Block out;
    const bool is_aligned = keeps_blocks(loop.axes[0], loop.body);
    const Axis axis = with_named_bounds(loop.axes[0], out);
    const auto add_terms = [&](const Reduction& totals, const Var& origin, const Expr& end) {
        Block point = totals.body;
        append(point, totals.combine);
        return at_lanes(axis, load(origin), end, point);
    };
    const int64_t vectors = cost_of(loop.body) <= costliest_interleaved ? interleaved_totals : 1;
    const Expr run = lanes() * vectors;
    const Expr last = declare(
        out, axis.index->name + "_last",
        axis.begin + whole_multiples(is_constant(axis.begin, 0) ? axis.end : maximum(axis.end - axis.begin, 0), run));
    const Var start = new_origin(axis, is_aligned);
    const std::vector<size_t> positions = positions_in(loop);
    const auto index_at = [&](const Expr& origin) { return minimum(origin + setting.lane, axis.end); };
    Reduction runs = loop;
    if (vectors > 1) {
        runs.axes.push_back(axis);
        runs = nest_reduction(runs, 1);
        Reduction inner = *runs.body[0].as<Reduction>();
        rename(inner.body, {{inner.axes[0].index, axis.index}});
        start_positions(inner, positions, boolean(true), index_at(load(start)));
        const Var step = local("d" + axis.index->name, Type::I64), origin = new_origin(axis, is_aligned);
        Block each{Declare{origin, start + step * lanes()}};
        append(each, fetch_ahead(axis, load(origin), loop.body));
        append(each, add_terms(inner, origin, {}));
        runs.body = inner.start;
        runs.body.emplace_back(For{.axis = {step, index(0), index(vectors)}, .body = std::move(each), .unroll = true});
    }
    Reduction ragged = loop;
    for (Reduction* totals : {&runs, &ragged})
        start_positions(*totals, positions, less(axis.begin, axis.end), index_at(axis.begin));
    append(out, accumulate(runs, {{start, axis.begin, last}, run, 1, [&](Block point) {
                                      if (vectors > 1) return point;
                                      Block each = fetch_ahead(axis, load(start), loop.body);
                                      append(each, at_lanes(axis, load(start), {}, point));
                                      return each;
                                  }}));
    const Var origin = new_origin(axis, is_aligned);
    Block rest = fetch_ahead(axis, load(origin), loop.body);
    append(rest, add_terms(ragged, origin, axis.end));
    out.emplace_back(For{{origin, last, axis.end}, std::move(rest), lanes()});
    return out;
}

Block LoopWriter::reduction(Reduction loop, size_t lane) {
    std::rotate(loop.axes.begin() + static_cast<ptrdiff_t>(lane), loop.axes.begin() + static_cast<ptrdiff_t>(lane) + 1,
                loop.axes.end());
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
        rows.body = lane_totals(*rows.body[0].as<Reduction>());
        out = {std::move(rows)};
        serialise(out);
    }

    const Var level = local("level", Type::I64);
    const Expr distance = exact(Op::ShiftLeft, index(1), level);
    Block exchange = merge_totals(totals, [&](const Expr& total) {
        return make({.op = Op::Shuffle, .type = total->type, .operands = {total, cast(Type::U32, distance)}});
    });
    out.emplace_back(For{.axis = {level, index(0), index(std::countr_zero(unsigned{widest_register}))},
                         .body = {If{less(distance, lanes()), std::move(exchange)}},
                         .unroll = true});
    for (const Accumulator& result : results) {
        const Var &total = result.total, &lanes_total = own.at(total);
        const bool is_scalar = total->extents.empty();
        out.emplace_back(Declare{total, is_scalar ? first_lane(load(lanes_total)) : Expr(), false});
        if (is_scalar) continue;
        append(out, for_each_element(total, [&](const std::vector<Expr>& at) {
                   return Block{Store{load(total, at), first_lane(load(lanes_total, at))}};
               }));
    }
    return out;
}

} // namespace kgenc::cpu
