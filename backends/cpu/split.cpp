#include "backends/cpu/split.hpp"

#include "backends/cpu/positions.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

constexpr int64_t most_parts = 256;
/// Parts of a row start at a multiple of this, so that only the last has a ragged end.
constexpr int64_t row_granule = 256;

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

class ReductionSplitter {
public:
    ReductionSplitter(const Foreach& stage, const Split& split)
        : stage(stage), split(split), reduction(*stage.body[split.reduction].as<Reduction>()),
          prefix(stage.body.begin(), stage.body.begin() + static_cast<ptrdiff_t>(split.reduction)) {}

    SplitStages run() {
        const bool is_swept = split.kind == Split::Kind::Sweeps;
        Renaming own;
        result.parts = *clone({is_swept ? sweeps() : chunks()}, own)[0].as<Foreach>();
        const Axis& cut_row = is_swept ? lane_axis() : reduction.axes[0];
        if (is_constant(cut_row.begin, 0) && (is_swept || reduction.axes.size() == 1))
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

    const Axis& lane_axis() const { return *std::ranges::find(stage.axes, split.lane_axis, &Axis::index); }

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

    /// A point's share of the work over `range`, added to what is there if `continues`.
    Block share(const Axis& range, const Expr& continues) const {
        Block block = prefix;
        Reduction part = reduction;
        part.axes[0] = range;
        block.emplace_back(std::move(part));
        append_if(block, continues, merge_totals(reduction, [&](const Expr& total) { return partial_value(total); }));
        for (const Accumulator& accumulator : reduction.accumulators)
            append(block, for_each_element(accumulator.total, [&](const std::vector<Expr>& at) {
                       const Expr total = load(accumulator.total, at);
                       return Block{Store{partial(total), cast(partial(total)->type, total)}};
                   }));
        return block;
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
        Axis own = part_of(range, load(parts.index), part, out.body);
        // This shows that the indices are no larger than the range's, so that lanes may be narrow.
        own.begin = minimum(own.begin, own.end);
        append(out.body, share(own, boolean(false)));
        return out;
    }

    /// The running totals of a strip of points stay in the cache while a few rows at a time are added to them. A part
    /// has few enough sweeps for plain sums to be accurate.
    Foreach sweeps() {
        constexpr int64_t least_strip = 2048, least_rows = 8, sweep_elements = 4096, sweeps_a_part = 64;
        const Axis& range = reduction.axes[0];
        const Axis& lane = lane_axis();
        const Expr strip = declare_size(result.host, "strip",
                                        part_length(length_of(lane), index(least_strip), index(widest_register)));
        const Expr wanted = maximum(sweep_elements / strip, least_rows);
        const std::span<const Axis> others = std::span(reduction.axes).subspan(1);
        const Expr each = is_known(others, changed_variables(Block{stage})) ? maximum(points_of(others), 1) : index(1);
        const Expr rows = declare_size(result.host, "rows", is_constant(each, 1) ? wanted : maximum(wanted / each, 1));
        const Expr part = is_constant(each, 1)
                              ? rows * sweeps_a_part
                              : declare_size(result.host, "part_rows", maximum(wanted * sweeps_a_part / each, 1));
        cut(part);
        Foreach out{.axes = {parts}};
        std::copy_if(stage.axes.begin(), stage.axes.end(), std::back_inserter(out.axes),
                     [&](const Axis& axis) { return axis.index != lane.index; });
        out.axes.push_back({local("strip", Type::I64), index(0), divide_up(length_of(lane), strip)});
        const Axis points = part_of(lane, load(out.axes.back().index), strip, out.body);
        const Axis own = part_of(range, load(parts.index), part, out.body);
        const Var first = local("sweep", Type::I64);
        const Block point = share({range.index, load(first), minimum(first + rows, own.end)}, less(own.begin, first));
        out.body.emplace_back(For{{first, own.begin, own.end}, {Foreach{{points}, point}}, rows});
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

/// The private copies of one `reduce` buffer. With several ways, the buffer's dimensions are constants, and become
/// extents so that every offset in a copy is one too.
struct Copies {
    Var original, buffer;
    Combine combine;
    int64_t ways;

    Expr element(const Expr& copy, const Expr& way, std::span<const Expr> at) const {
        return load(buffer, followed_by(ways > 1 ? std::vector{copy, way} : std::vector{copy}, at));
    }
    std::vector<Axis> shape() const {
        std::vector<Axis> axes;
        for (const Expr& size : shape_of(*original)) axes.push_back({local("i", Type::I64), index(0), size});
        return axes;
    }
};

std::vector<Expr> loads_of(std::span<const Axis> axes) {
    std::vector<Expr> indices;
    for (const Axis& axis : axes) indices.push_back(load(axis.index));
    return indices;
}

Copies declare_copies(const Var& original, Combine combine, const Expr& count, int64_t ways, Block& host) {
    Variable buffer{.name = original->name, .type = original->type, .dimensions = {count}};
    if (ways > 1) buffer.extents.push_back(ways);
    for (const Expr& size : original->dimensions)
        ways > 1 ? buffer.extents.push_back(constant_value(size).value_or(0)) : buffer.dimensions.push_back(size);
    buffer.extents.insert(buffer.extents.end(), original->extents.begin(), original->extents.end());
    return {original, declare_buffer(host, std::move(buffer)), combine, ways};
}

/// Folds every copy of one element into the buffer.
Block fold_copies(const Copies& copies, const Expr& count, const std::vector<Expr>& at) {
    const Type type = copies.original->type;
    const Var total = local("total", type), term = local("term", type);
    const Axis copy{local("copy", Type::I64), index(0), count},
        way{local("way", Type::I64), index(0), index(copies.ways)};
    const Expr place = load(copies.original, at), identity = identity_of(copies.combine, type);
    Reduction reduction{.axes = copies.ways > 1 ? std::vector{copy, way} : std::vector{copy},
                        .accumulators = {{total, term, copies.combine}},
                        .start = {Declare{total, identity}},
                        .body = {Declare{term, copies.element(load(copy.index), load(way.index), at)}},
                        .combine = {Store{load(total), combined(copies.combine, load(total), load(term))}}};
    // An element that no point reached keeps its very bits.
    return {std::move(reduction),
            If{unequal(total, identity), {Store{place, combined(copies.combine, place, load(total))}}}};
}

/// Neighbouring points take turns among the ways, so that one need not wait for the last one's store.
Block take_turns(std::vector<Axis> axes, const Var& way, int64_t ways, const Block& body) {
    const Axis row = axes.back();
    axes.pop_back();
    Block block;
    const Expr rounds_end = declare(block, "rounds_end", row.end - maximum(row.end - row.begin, 0) % ways);
    const Var round = local("round", Type::I64);
    Block turn{Declare{row.index, round + way}};
    append(turn, body);
    block.emplace_back(For{{round, row.begin, rounds_end},
                           {For{.axis = {way, index(0), index(ways)}, .body = std::move(turn), .unroll = true}},
                           index(ways)});
    Block rest = clone({For{{row.index, rounds_end, row.end}, body}});
    substitute(rest, {{way, index(0)}});
    append(block, std::move(rest));
    return loop_over(axes, std::move(block));
}

SplitStages use_copies(const Foreach& stage, int64_t ways) {
    constexpr int64_t most_elements = 1 << 25, points_an_element = 16;
    SplitStages result;
    const auto targets = reduce_buffers(stage.body);
    Expr elements = index(1);
    for (const auto& [buffer, combine] : targets) elements = elements + elements_of(*buffer) * ways;
    elements = declare_size(result.host, "elements", elements);
    const Axis& first = stage.axes[0];
    const Expr points = declare_size(result.host, "points", points_of(stage.axes));
    const Expr work = size_product(points, work_of(stage.body, changed_variables(Block{stage})));
    const Expr wanted = minimum(minimum(work * scalar_slowdown / task_work(), most_parts),
                                minimum(points / points_an_element, most_elements) / elements);
    const Expr part = declare_size(result.host, first.index->name + "_part",
                                   maximum(divide_up(length_of(first), maximum(wanted, 1)), 1));
    const Expr count = declare_size(result.host, "copies", divide_up(length_of(first), part));

    const Var copy = local("copy", Type::I64), way = local("way", Type::I64);
    Foreach parts{.axes = {{copy, index(0), count}}};
    Block body = stage.body;
    for (const auto& [buffer, combine] : targets) {
        const Copies copies = declare_copies(buffer, combine, count, ways, result.host);
        result.exclusive.insert(copies.buffer);
        std::vector<Axis> axes = copies.shape();
        const Axis each_way{local("way", Type::I64), index(0), index(ways)};
        const Store clear{copies.element(load(copy), load(each_way.index), loads_of(axes)),
                          identity_of(combine, buffer->type)};
        if (ways > 1) axes.insert(axes.begin(), each_way);
        parts.body.emplace_back(Foreach{std::move(axes), {clear}});
        rewrite_stmts(body, [&](Stmt stmt, Block& out) {
            if (auto* store = stmt.as<Store>(); store && store->target->variable == copies.original) {
                ExprNode target = *copies.element(load(copy), load(way), store->target->indices());
                target.location = store->target->location;
                target.access = {.unproved = store->target->access.unproved << (ways > 1 ? 2 : 1),
                                 .unchecked = store->target->access.unchecked};
                store->target = make(std::move(target));
            }
            out.push_back(std::move(stmt));
        });
        axes = copies.shape();
        Foreach fold{axes, fold_copies(copies, count, loads_of(axes))};
        if (targets.size() == 1)
            result.totals = std::move(fold);
        else
            result.totals.body.emplace_back(std::move(fold));
    }
    std::vector<Axis> axes = stage.axes;
    axes[0] = part_of(first, load(copy), part, parts.body);
    append(parts.body, ways > 1 ? take_turns(axes, way, ways, body) : Block{Foreach{axes, body}});
    result.parts = with_own_variables(std::move(parts));
    return result;
}

} // namespace

SplitStages parts_and_totals(const Foreach& stage, const Split& split) {
    return split.kind == Split::Kind::Copies ? use_copies(stage, split.ways) : ReductionSplitter(stage, split).run();
}

} // namespace kgenc::cpu
