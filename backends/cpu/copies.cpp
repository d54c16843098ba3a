// A private copy of each `reduce` buffer for each task.
#include "backends/cpu/noted_combines.hpp"
#include "backends/cpu/split.hpp"
#include "backends/cpu/tallies.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/unroll.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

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

/// Neighbouring points take turns among the ways, so that one need not wait for the last one's store. So many
/// `turns` are unrolled.
Block take_turns(const Axis& row, const Var& way, int64_t ways, int64_t turns, Block body) {
    unroll_short_loops(body, ways);
    Block block;
    const Expr rounds_end = declare(block, "rounds_end", row.end - maximum(row.end - row.begin, 0) % turns);
    const Var round = local("round", Type::I64), turn = local("turn", Type::I64);
    Block each{Declare{row.index, round + turn}, Declare{way, turn % ways}};
    append(each, body);
    block.emplace_back(For{{round, row.begin, rounds_end},
                           {For{.axis = {turn, index(0), index(turns)}, .body = std::move(each), .unroll = true}},
                           index(turns)});
    substitute(body, {{way, index(0)}});
    append(block, clone({For{{row.index, rounds_end, row.end}, body}}));
    return block;
}

Block in_noted_runs(const Axis& row, const Var& way, int64_t ways, Block body, const Axis& tasks, Block& host) {
    constexpr int64_t turns = 16;
    const Var first = local(row.index->name + "_run", Type::I64), place = local("place", Type::I64);
    Block each, later = note_combines(body, row.index, row.index - first, tasks, host);
    const Expr end = declare(each, "run_end", minimum(first + noted_run, row.end));
    each.emplace_back(Foreach{{{row.index, load(first), end}}, std::move(body)});
    substitute(later, {{row.index, load(place)}});
    append(each, take_turns({place, load(first), end}, way, ways, turns, std::move(later)));
    return {For{{first, row.begin, row.end}, std::move(each), index(noted_run)}};
}

} // namespace

SplitStages use_copies(const Foreach& stage, const Split& split) {
    constexpr int64_t most_elements = 1 << 25, points_an_element = 16, cheap_turns = 4;
    const int64_t ways = split.ways;
    SplitStages result;
    const auto targets = reduce_buffers(stage.body);
    Expr elements = index(1);
    for (const auto& [buffer, combine] : targets) elements = elements + elements_from(*buffer) * ways;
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
    const std::span<const Axis> outer = std::span(axes).first(axes.size() - 1);
    if (split.byte)
        append(parts.body, tally_points({axes, body}, split.byte, parts.axes[0], result.host));
    else if (split.notes)
        append(parts.body, loop_over(outer, in_noted_runs(axes.back(), way, ways, body, parts.axes[0], result.host)));
    else if (ways > 1 || split.is_cheap)
        append(parts.body, loop_over(outer, take_turns(axes.back(), way, ways, cheap_turns, body)));
    else
        parts.body.emplace_back(Foreach{axes, body});
    result.parts = with_own_variables(std::move(parts));
    return result;
}

} // namespace kgenc::cpu
