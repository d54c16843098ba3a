#include "backends/gap/stage.hpp"

#include "backends/gap/chip.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/inline_calls.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tabulate.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

/// KG_AXES in support/tiling.c.
constexpr size_t most_axes = 6;
/// A last axis of no more points stays whole, as a loop inside each point.
constexpr int64_t short_axis = 16;
constexpr int64_t short_reduction = 64;
constexpr int64_t costliest_inlined = 32;
/// With fewer points, filling a table at each launch costs more than it saves.
constexpr int64_t points_for_a_table = 512;
constexpr int64_t most_partial_bytes = 16384;

using Indices = std::vector<Expr>;

Expr this_core() { return cast(Type::I64, Expr({.op = Op::ThreadIndex, .type = Type::U32})); }

Expr part_of(const Var& partials, const Expr& core, Indices indices) {
    indices.insert(indices.begin(), core);
    return load(partials, std::move(indices));
}

Axis over_cores() { return {local("core", Type::I64), index(0), index(cores)}; }

/// Null if there is no room.
Var add_partials(StageGroup& group, std::string name, Type type, std::vector<int64_t> extents) {
    int64_t bytes = cores * bytes_of(type);
    for (const int64_t extent : extents) bytes = std::min(bytes * std::min(extent, largest_count), largest_count);
    if (bytes == 0 || group.partial_bytes + bytes > most_partial_bytes) return {};
    Var partials({.name = std::move(name),
                  .type = type,
                  .storage = Storage::Buffer,
                  .extents = std::move(extents),
                  .dimensions = {index(cores)},
                  .direction = Direction::InOut});
    group.partials[partials] = group.partial_bytes;
    group.partial_bytes += bytes;
    return partials;
}

/// A copy of the buffer for each core, with its dimensions as extents. Null unless it is small and constant.
Var private_copies(StageGroup& group, const Var& buffer) {
    std::vector<int64_t> extents;
    for (const Expr& size : shape_of(*buffer))
        extents.push_back(std::max<int64_t>(constant_value(size).value_or(0), 0));
    return add_partials(group, buffer->name, buffer->type, std::move(extents));
}

void combine_privately(Block& block, const Var& buffer, const Var& copies) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        auto* store = stmt.as<Store>();
        if (!store || store->target->variable != buffer) return out.push_back(std::move(stmt));
        Indices indices;
        for (const Expr& at : store->target->indices()) indices.push_back(named(out, "at", at));
        ExprNode place = *part_of(copies, this_core(), std::move(indices));
        place.access = {.unproved = store->target->access.unproved << 1, .unchecked = store->target->access.unchecked};
        place.location = store->target->location;
        const Expr target = make(ExprNode(place));
        // The store's check serves the read too.
        const Expr value = place.access.unproved == 0 ? store->value : named(out, "value", store->value);
        place.access = {};
        out.emplace_back(Store{target, combined(store->combine, make(std::move(place)), value)}, stmt.location);
    });
}

Stage merging_stage(const Var& buffer, const Var& copies, Combine combine) {
    Stage merge{.purpose = "combines the cores' copies of " + buffer->name};
    Indices at;
    for (const Expr& size : shape_of(*buffer)) {
        merge.axes.push_back({local("i", Type::I64), index(0), size});
        at.push_back(load(merge.axes.back().index));
    }
    const Axis core = over_cores();
    const Expr total = declare(merge.point, "total", load(buffer, at));
    merge.point.emplace_back(
        For{core, {Store{total, combined(combine, total, part_of(copies, load(core.index), at))}}});
    merge.point.emplace_back(Store{load(buffer, at), total});
    return merge;
}

void add_points(StageGroup& group, Foreach points) {
    Stage start{.axes = {over_cores()}, .purpose = "starts each core's copy of the reduce buffers"};
    std::vector<Stage> merges;
    for (const auto& [buffer, combine] : reduce_buffers(points.body)) {
        const Var &shared = buffer, copies = [&] {
            const bool has_other_uses = read_variables(points.body).contains(shared) ||
                                        contains_stmt(points.body, [&, kind = combine](const Stmt& stmt) {
                                            const auto* store = stmt.as<Store>();
                                            return store && store->target->variable == shared && store->combine != kind;
                                        });
            return points.axes.empty() || has_other_uses ? Var() : private_copies(group, shared);
        }();
        if (!copies) continue;
        // Adding -0 changes nothing, even a -0.
        Expr identity = identity_of(combine, buffer->type);
        if (combine == Combine::Sum && is_float(buffer->type)) identity = unary(Op::Negate, identity);
        append(start.point, for_each_element(copies, [&](const Indices& at) {
                   return Block{Store{part_of(copies, load(start.axes[0].index), at), identity}};
               }));
        combine_privately(points.body, buffer, copies);
        merges.push_back(merging_stage(buffer, copies, combine));
    }
    if (!merges.empty()) group.stages.push_back(std::move(start));
    group.stages.push_back({.axes = std::move(points.axes), .point = std::move(points.body)});
    group.stages.insert(group.stages.end(), merges.begin(), merges.end());
}

/// False if the totals are too large.
bool add_reduction(StageGroup& group, const Block& prefix, Reduction reduction, const Block& suffix) {
    const Axis core = over_cores();
    Stage start{.axes = {core}, .point = prefix, .purpose = "starts each core's totals"};
    append(start.point, reduction.start);
    Block compensate, save;
    std::map<Var, Var> partials;
    VarSet compensated;
    for (const Accumulator& accumulator : reduction.accumulators) {
        const Var& total = accumulator.total;
        const Var kept = partials[total] = add_partials(group, total->name + "_parts", total->type, total->extents);
        // There can be any number of tiles, so a float sum carries its error from one to the next.
        const Var errors = is_float_sum(accumulator)
                               ? add_partials(group, total->name + "_errors", total->type, total->extents)
                               : kept;
        if (!kept || !errors) return false;
        if (is_float_sum(accumulator)) compensated.insert(total);
        append(start.point, for_each_element(total, [&](const Indices& at) {
                   Block block{Store{part_of(kept, load(core.index), at), load(total, at)}};
                   if (is_float_sum(accumulator))
                       block.emplace_back(Store{part_of(errors, load(core.index), at), number(total->type, 0)});
                   return block;
               }));
        append(is_float_sum(accumulator) ? compensate : save, for_each_element(total, [&](const Indices& at) {
                   const Expr part = part_of(kept, this_core(), at);
                   if (!is_float_sum(accumulator)) return Block{Store{part, load(total, at)}};
                   return add_compensated(part, part_of(errors, this_core(), at), load(total, at));
               }));
    }
    const auto merge_part = [&](const Expr& whose) {
        return merge_totals(
            reduction, [&](const Expr& total) { return part_of(partials[total->variable], whose, total->operands); });
    };
    Stage finish{.point = prefix, .purpose = "combines the cores' totals"};
    append(finish.point, reduction.start);
    finish.point.emplace_back(For{core, merge_part(load(core.index))});
    append(finish.point, suffix);

    Stage shares{.axes = reduction.axes, .before = prefix, .point = reduction.body, .after = std::move(compensate)};
    if (!save.empty()) append(shares.after, merge_part(this_core()));
    append(shares.after, std::move(save));
    shares.reduction = std::move(reduction);
    group.stages = {std::move(start), std::move(shares), std::move(finish)};
    return true;
}

/// How many of the leading axes the driver cuts into tiles. `inner` are the variables that it cannot know.
size_t count_tiled(std::span<const Axis> axes, const VarSet& inner) {
    const auto is_known = [&](const Expr& bound) { return is_invariant(bound, inner) && !needs_device(bound); };
    size_t count = 0;
    while (count < std::min(axes.size(), most_axes) && is_known(axes[count].begin) && is_known(axes[count].end))
        count++;
    return count;
}

bool spread_reduction(StageGroup& group, const Block& body) {
    const auto found = std::ranges::find_if(body, [](const Stmt& stmt) {
        return stmt.is<Reduction>() && trip_count(axes_of(stmt)).value_or(largest_size) > short_reduction;
    });
    if (found == body.end()) return false;
    const Block prefix(body.begin(), found);
    Reduction reduction = *found->as<Reduction>();
    const size_t tiled = count_tiled(reduction.axes, changed_variables(body));
    if (tiled == 0 || !buffers_among(written_variables(prefix)).empty()) return false;
    if (tiled < reduction.axes.size()) reduction = nest_reduction(reduction, tiled);
    if (add_reduction(group, prefix, std::move(reduction), {found + 1, body.end()})) return true;
    group = {};
    return false;
}

void keep_last_axes_whole(Stage& stage) {
    auto first = stage.axes.end();
    while (first - stage.axes.begin() > 1 &&
           (first - stage.axes.begin() > static_cast<ptrdiff_t>(most_axes) ||
            trip_count({first - 1, stage.axes.end()}).value_or(largest_size) <= short_axis))
        --first;
    stage.point = loop_over({first, stage.axes.end()}, std::move(stage.point));
    stage.axes.erase(first, stage.axes.end());
}

} // namespace

Block Stage::work() const {
    Block all = before;
    if (reduction) append(all, reduction->start);
    append(all, point);
    return all;
}

VarSet Stage::unstable(const Kernel& kernel) const {
    return with_aliases(buffers_among(written_variables(work())), kernel);
}

StageGroup spread_over_cores(Foreach points, const Kernel& kernel, bool may_fill_tables) {
    StageGroup group;
    if (!points.axes.empty() || !spread_reduction(group, points.body)) add_points(group, std::move(points));
    std::vector<LaunchTable> tables;
    for (Stage& stage : group.stages) {
        const bool fills = may_fill_tables && !stage.reduction &&
                           trip_count(stage.axes).value_or(points_for_a_table) >= points_for_a_table;
        if (!stage.reduction) keep_last_axes_whole(stage);
        for (Block* block : {&stage.before, &stage.point, &stage.after}) serialise(*block);
        inline_calls(stage.point, costliest_inlined);
        if (!stage.axes.empty())
            tabulate(stage.point, indices_of(stage.axes), stage.unstable(kernel), fills ? &tables : nullptr);
    }
    for (LaunchTable& table : tables) {
        group.partials[table.buffer] = group.partial_bytes;
        group.partial_bytes += table.entries.end->value.integer() * bytes_of(table.buffer->type);
        group.stages.insert(group.stages.begin(), {.axes = {table.entries},
                                                   .point = std::move(table.fill),
                                                   .purpose = "fills the table " + table.buffer->name});
    }
    return group;
}

} // namespace kgenc::gap
