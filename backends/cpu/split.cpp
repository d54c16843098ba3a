#include "backends/cpu/split.hpp"

#include "backends/cpu/positions.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>
#include <ranges>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Parts of a row start at a multiple of this, so that only the last has a ragged end.
constexpr int64_t row_granule = 256;
/// Few enough for plain sums to be accurate.
constexpr int64_t sweeps_a_part = 64, most_swept_rows = 64;

class ReductionSplitter {
public:
    ReductionSplitter(const Foreach& stage, const Split& split)
        : stage(stage), split(split), reduction(*stage.body[split.reduction].as<Reduction>()),
          prefix(stage.body.begin(), stage.body.begin() + static_cast<ptrdiff_t>(split.reduction)) {}

    SplitStages run() {
        const bool is_swept = split.kind == Split::Kind::Sweeps;
        Renaming own;
        result.parts = *clone({is_swept ? sweeps() : chunks()}, own)[0].as<Foreach>();
        const Axis& cut_row = is_swept ? swept_axis() : reduction.axes[0];
        if (is_constant(cut_row.begin, 0) && (is_swept ? bool(split.lane_axis) : reduction.axes.size() == 1))
            result.aligned_axis = own.at(cut_row.index);
        result.totals = with_own_variables(totals());
        return std::move(result);
    }

private:
    const Foreach& stage;
    const Split& split;
    const Reduction& reduction;
    Block prefix;
    SplitStages result;
    Axis parts;
    std::map<Var, Var> partials; ///< by total

    const Axis& swept_axis() const {
        return split.lane_axis ? *std::ranges::find(stage.axes, split.lane_axis, &Axis::index) : stage.axes.back();
    }

    void cut(const Expr& part) {
        const Expr count = declare_size(result.host, "parts", divide_up(length_of(reduction.axes[0]), part));
        parts = {local("part", Type::I64), index(0), count};
        std::vector<Expr> dimensions{count};
        for (const Axis& axis : stage.axes) dimensions.push_back(length_of(axis));
        for (const Accumulator& accumulator : reduction.accumulators) {
            const Variable& total = *accumulator.total;
            // A wide position would halve the lanes. The plan's condition sees that it fits.
            const bool is_narrow =
                split.kind == Split::Kind::Sweeps && std::ranges::count(positions_in(reduction), partials.size()) != 0;
            partials[accumulator.total] = declare_buffer(result.host, {.name = total.name + "_parts",
                                                                       .type = is_narrow ? Type::I32 : total.type,
                                                                       .extents = total.extents,
                                                                       .dimensions = dimensions,
                                                                       .layout = Layout::Soa});
        }
    }

    /// Where the current part and point keep an element of a total.
    Expr partial(const Expr& total) const {
        std::vector<Expr> point{load(parts.index)};
        for (const Axis& axis : stage.axes) point.push_back(axis.index - axis.begin);
        return load(partials.at(total->variable), followed_by(std::move(point), total->operands));
    }
    Expr partial_value(const Expr& total) const { return cast(total->type, partial(total)); }

    Block for_each_total(Callback<Stmt(const Expr& total)> action) const {
        Block block;
        for (const Accumulator& accumulator : reduction.accumulators)
            append(block, for_each_element(accumulator.total, [&](const std::vector<Expr>& at) {
                       return Block{action(load(accumulator.total, at))};
                   }));
        return block;
    }

    /// A point's share of the work over `ranges`, added to what is there if `continues`.
    Block share(const std::vector<Axis>& ranges, const Expr& continues) const {
        Reduction part = reduction;
        part.axes = ranges;
        Block work;
        if (split.lane_axis && std::ranges::none_of(part.accumulators, is_float_sum)) {
            // Nothing is lost by going on from the last sweep's totals, and a search then has no tie to break.
            start_positions(part, positions_in(part), boolean(true), ranges[0].begin);
            append_if(part.start, continues, for_each_total([&](const Expr& total) {
                          return Store{total, partial_value(total)};
                      }));
            work = as_one_chain(part);
            serialise(work);
        } else {
            if (split.lane_axis && ranges.size() == 1 && std::ranges::all_of(part.accumulators, is_float_sum)) {
                // A sweep has too few terms to need compensation.
                part.axes[0] = {ranges[0].index, index(0), index(most_swept_rows)};
                work = accumulate(part, {ranges[0], index(1), 1, [](Block point) { return point; }});
            } else {
                work.emplace_back(std::move(part));
            }
            append_if(work, continues,
                      merge_totals(reduction, [&](const Expr& total) { return partial_value(total); }));
        }
        work.insert(work.begin(), prefix.begin(), prefix.end());
        append(work, for_each_total([&](const Expr& total) {
                   return Store{partial(total), cast(partial(total)->type, total)};
               }));
        return work;
    }

    Foreach chunks() {
        const Axis& range = reduction.axes[0];
        Reduction term = reduction;
        term.axes.erase(term.axes.begin());
        const Expr length = length_of(range), work = work_of(Block{term}, changed_variables(Block{stage}));
        const Expr least = maximum(task_work() / work, length / most_parts);
        const Expr part = declare_size(result.host, range.index->name + "_part",
                                       part_length(length, least, index(term.axes.empty() ? row_granule : 1)));
        cut(part);
        Foreach out{.axes = stage.axes};
        out.axes.insert(out.axes.begin(), parts);
        std::vector<Axis> ranges = reduction.axes;
        Axis& own = ranges[0] = part_of(range, load(parts.index), part, out.body);
        // This shows that the indices are no larger than the range's, so that lanes may be narrow.
        own.begin = minimum(own.begin, own.end);
        append(out.body, share(ranges, boolean(false)));
        return out;
    }

    /// The points of a strip, and the values of the range's first axis that a sweep and a part take.
    struct SweepSizes {
        Expr strip, rows, part;
        Expr last_rows; ///< of the last axis that a sweep takes; null for all
    };

    /// `each` are the terms for one value of the first axis.
    SweepSizes sizes_down_columns(const Expr& each) {
        constexpr int64_t strip_bytes = 8192, least_rows = 8, sweep_elements = 4096;
        const Expr strip = declare_size(
            result.host, "strip",
            part_length(length_of(swept_axis()), index(strip_bytes / split.bytes), index(widest_register)));
        const Expr wanted =
            declare_size(result.host, "rows", minimum(maximum(sweep_elements / strip, least_rows), most_swept_rows));
        if (is_constant(each, 1)) return {strip, wanted, wanted * sweeps_a_part};
        const Axis& last = reduction.axes.back();
        return {strip, declare_size(result.host, "outer_rows", maximum(wanted / each, 1)),
                declare_size(result.host, "part_rows", maximum(wanted * sweeps_a_part / each, 1)),
                reduction.axes.size() > 2 || trip_count({&last, 1}) || !is_constant(last.begin, 0) ||
                        !scalar_of(last.end)
                    ? Expr()
                    : declare_size(result.host, "inner_rows", maximum(each / sweeps_a_part, wanted))};
    }

    SweepSizes sizes_along_rows(const Expr& each) {
        constexpr int64_t strip_bytes = 65536, most_rows = 4, sweep_elements = 4096, least_parts = 16;
        const Expr rows = declare_size(result.host, "rows", minimum(maximum(sweep_elements / each, 1), most_rows));
        const Expr sweeps = minimum(maximum(length_of(reduction.axes[0]) / (rows * least_parts), 1), sweeps_a_part);
        return {declare_size(result.host, "strip", maximum(strip_bytes / split.bytes / each, 1)), rows,
                declare_size(result.host, "part_rows", rows * sweeps)};
    }

    /// The running totals of a strip of points stay in the cache while a few rows at a time are added to them.
    Foreach sweeps() {
        const Axis &range = reduction.axes[0], &swept = swept_axis();
        const std::span<const Axis> others = std::span(reduction.axes).subspan(1);
        const Expr each = is_known(others, changed_variables(Block{stage})) ? maximum(points_of(others), 1) : index(1);
        const SweepSizes sizes = split.lane_axis ? sizes_down_columns(each) : sizes_along_rows(each);
        cut(sizes.part);
        Foreach out{.axes = {parts}};
        std::copy_if(stage.axes.begin(), stage.axes.end(), std::back_inserter(out.axes),
                     [&](const Axis& axis) { return axis.index != swept.index; });
        out.axes.push_back({local("strip", Type::I64), index(0), divide_up(length_of(swept), sizes.strip)});
        const Axis points = part_of(swept, load(out.axes.back().index), sizes.strip, out.body);
        std::vector<Axis> ranges = reduction.axes;
        std::vector<For> loops;
        Expr continues = boolean(false);
        const auto sweep = [&](Axis& axis, const Axis& whole, const Expr& rows) {
            const Var first = local("sweep", Type::I64);
            loops.push_back({{first, whole.begin, whole.end}, {}, rows});
            continues = either(continues, less(whole.begin, first));
            axis = {axis.index, load(first), minimum(first + rows, whole.end)};
        };
        sweep(ranges[0], part_of(range, load(parts.index), sizes.part, out.body), sizes.rows);
        if (sizes.last_rows) {
            // An empty range has one sweep too, which starts the totals.
            sweep(ranges.back(), reduction.axes.back(), sizes.last_rows);
            loops.back().axis.end = maximum(loops.back().axis.end, 1);
        }
        Block body{Foreach{{points}, share(ranges, continues)}};
        for (For& loop : loops | std::views::reverse) {
            loop.body = std::move(body);
            body = {std::move(loop)};
        }
        append(out.body, std::move(body));
        return out;
    }

    Foreach totals() const {
        Foreach out = stage;
        Reduction& merged = *out.body[split.reduction].as<Reduction>();
        merged.axes = {parts};
        merged.body.clear();
        for (const Accumulator& accumulator : reduction.accumulators) {
            const Var& term = accumulator.term;
            const bool is_scalar = term->extents.empty();
            merged.body.emplace_back(Declare{term, is_scalar ? partial_value(load(accumulator.total)) : Expr(), false});
            if (is_scalar) continue;
            append(merged.body, for_each_element(term, [&](const std::vector<Expr>& at) {
                       return Block{Store{load(term, at), partial_value(load(accumulator.total, at))}};
                   }));
        }
        remove_dead_code(out.body);
        return out;
    }
};

} // namespace

std::vector<Expr> followed_by(std::vector<Expr> first, std::span<const Expr> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Var declare_buffer(Block& host, Variable buffer) {
    buffer.storage = Storage::Buffer;
    buffer.direction = Direction::InOut;
    const Var variable(std::move(buffer));
    host.emplace_back(Declare{.variable = variable, .zeroed = false});
    return variable;
}

Foreach with_own_variables(Foreach stage) { return *clone({std::move(stage)})[0].as<Foreach>(); }

SplitStages split_reduction(const Foreach& stage, const Split& split) { return ReductionSplitter(stage, split).run(); }

} // namespace kgenc::cpu
