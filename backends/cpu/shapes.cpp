#include "backends/cpu/shapes.hpp"

#include "backends/cpu/flat_channels.hpp"
#include "backends/cpu/index_tables.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/short_rows.hpp"
#include "backends/cpu/tallies.hpp"
#include "backends/cpu/wide_indices.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/divided_axes.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/pack_records.hpp"
#include "codegen/passes/shared_columns.hpp"
#include "codegen/passes/short_axes.hpp"
#include "codegen/passes/unroll.hpp"
#include "codegen/passes/wide_columns.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Each field of a transposed record needs a square of its own.
Foreach with_fields_apart(const Foreach& stage) {
    constexpr int64_t costliest_unrolled = 64;
    if (stage.axes.size() < 2 || cost_of(stage.body) > costliest_unrolled) return stage;
    Foreach unrolled = stage;
    unroll_short_loops(unrolled.body, widest_spacing);
    return !is_transpose(stage) && is_transpose(unrolled) ? unrolled : stage;
}

/// Where whole rows change places, they are taken in the order that they are read in: a store need not wait.
Foreach in_order_of_reads(Foreach stage) {
    std::vector<Var> order;
    bool is_agreed = true;
    visit_accesses(stage.body, [&](const Expr& access, bool written) {
        if (written || !is_buffer(access->variable) || access->op != Op::Load) return;
        std::vector<Var> own;
        for (const Expr& at : access->indices().first(access->variable->dimensions.size()))
            own.push_back(scalar_of(at));
        if (!std::ranges::is_permutation(own, indices_of(stage.axes))) return;
        is_agreed = is_agreed && (order.empty() || order == own);
        order = std::move(own);
    });
    if (is_agreed && !order.empty() && order.back() == stage.axes.back().index)
        std::ranges::sort(stage.axes, {}, [&](const Axis& axis) { return std::ranges::find(order, axis.index); });
    return stage;
}

bool has_gathers(const Foreach& stage) {
    if (stage.axes.empty()) return false;
    LaneSteps steps(stage.axes.back().index, stage.body);
    return contains_expr(stage.body, [&](const Expr& access) { return steps.is_gather(access); });
}

/// Where runs of neighbours meet in one element, as in `t(i / 64) += x`, makes each run a reduction.
void gather_runs(Foreach& stage) {
    if (reduce_buffers(stage.body).empty()) return;
    std::vector<Expr> indices;
    visit_accesses(stage.body, [&](const Expr& access, bool written) {
        if (written) indices.insert(indices.end(), access->operands.begin(), access->operands.end());
    });
    Foreach runs{.body = stage.body};
    for (const Axis& axis : stage.axes) {
        const auto found =
            std::ranges::find_if(indices, [&](const Expr& at) { return divisor_of(at, axis.index) > 1; });
        if (found == indices.end() || !is_constant(axis.begin, 0) || Ranges().of(axis.end).high > INT64_MAX / 2) {
            runs.axes.push_back(axis);
            continue;
        }
        const int64_t length = divisor_of(*found, axis.index);
        const Var run = local(axis.index->name + "_run", Type::I64);
        runs.axes.push_back({run, index(0), divide_up(maximum(axis.end, 0), length)});
        runs.axes.push_back({axis.index, run * length, minimum(run * length + length, axis.end)});
        rewrite_exprs(runs.body, [&](const Expr& expr) { return same(expr, *found) ? load(run) : expr; });
    }
    if (runs.axes.size() == stage.axes.size()) return;
    gather_combines(runs);
    if (is_known(runs.axes, indices_of(runs.axes))) stage = std::move(runs);
}

/// With a last dimension such as the 3 of `(h, w, 3)` as a record.
std::optional<PackedStage> packed_stage(Foreach stage) {
    constexpr int64_t costliest_packed = 1600;
    const size_t rank = stage.axes.size();
    // A transpose with a short side leaves most of each square empty, unless the other side is short too.
    if (is_transpose(stage)) sink_short_axes(stage, longest_record);
    if (cost_of(stage.body) > costliest_packed || !reduce_buffers(stage.body).empty()) return {};
    std::optional<PackedStage> packed = pack_records(stage);
    if (!packed) return {};
    if (!contains_open_axis(stage.body)) packed->stage = with_fields_apart(packed->stage);
    if (stage.axes.size() < rank)
        packed->is_dense = both(packed->is_dense, less(longest_record, stage.axes.back().end));
    return packed;
}

/// For a stage whose last axis goes over channels that are counted at launch.
std::optional<DenseForm> with_channels(const Foreach& stage, const Var& pixel, int64_t count) {
    const Var size = scalar_of(stage.axes.back().end);
    if (size->storage != Storage::Size) return {};
    PackedStage fixed = fix_size(stage, size, count);
    sink_short_axes(fixed.stage);
    std::ranges::stable_partition(fixed.stage.axes, [&](const Axis& axis) { return axis.index != pixel; });
    std::optional<PackedStage> packed = packed_stage(fixed.stage);
    if (!packed) return {};
    for (const auto& [alias, buffer] : packed->buffers) fixed.buffers[alias] = fixed.buffers.at(buffer);
    return DenseForm{.stage = std::move(packed->stage),
                     .condition = both(fixed.is_dense, packed->is_dense),
                     .buffers = std::move(fixed.buffers),
                     .suffix = fmt::format("_packed{}", count),
                     .description = fmt::format("dense buffers' pixels are records, when {} is {}", size->name, count),
                     .stands_aside = true};
}

std::optional<DenseForm> with_wide_columns(const Foreach& stage) {
    constexpr int64_t row_bytes = 8;
    std::optional<WideColumns> wide = widen_columns(stage, row_bytes);
    if (!wide) return {};
    return DenseForm{.stage = std::move(wide->stage),
                     .sizes = std::move(wide->sizes),
                     .condition = wide->is_valid,
                     .buffers = std::move(wide->buffers),
                     .suffix = "_wide",
                     .description = fmt::format("{} rows of dense buffers are one, when there are at most {} columns",
                                                joined_rows, wide->most_columns),
                     .rest = std::move(wide->totals),
                     .first = std::move(wide->partials),
                     .row_strides = std::move(wide->row_strides)};
}

/// With neighbouring axes as one long row, which has no ragged ends.
std::optional<JoinedStage> joined_stage(const Foreach& stage) {
    constexpr int64_t costliest_joined = 100;
    const auto is_costly = [](const Stmt& stmt) {
        return !has_ranges(only(stmt)) && cost_of(only(stmt)) > costliest_joined;
    };
    if ((has_ranges(stage.body) && contains_open_axis(stage.body) ? contains_stmt(stage.body, is_costly)
                                                                  : cost_of(stage.body) > costliest_joined) ||
        (!reduce_buffers(stage.body).empty() && !tallied_byte(stage)))
        return {};
    return join_axes(stage);
}

} // namespace

Foreach shaped(Foreach stage) {
    gather_combines(stage);
    gather_runs(stage);
    if (contains_open_axis(stage.body)) return stage;
    // The loop that this makes would gather at every turn.
    if (has_ranges(stage.body) && !has_gathers(stage)) share_columns(stage);
    sink_short_axes(stage);
    return with_fields_apart(in_order_of_reads(std::move(stage)));
}

std::vector<DenseForm> dense_forms(const Foreach& stage) {
    std::vector<DenseForm> forms;
    const auto last = [&]() -> const Foreach& { return forms.empty() ? stage : forms.back().stage; };
    for (const auto with : {with_wide_indices, with_index_tables})
        if (auto form = with(last())) forms.push_back(std::move(*form));
    const size_t usual = forms.size();
    if (auto packed = packed_stage(last()))
        forms.push_back({std::move(packed->stage),
                         {},
                         packed->is_dense,
                         std::move(packed->buffers),
                         "_packed",
                         "dense buffers' short last dimensions are records"});
    if (auto flat = with_flat_records(last()))
        forms.push_back(std::move(*flat));
    else if (auto joined = joined_stage(last()))
        forms.push_back({std::move(joined->stage), std::move(joined->sizes), joined->is_dense,
                         std::move(joined->buffers), "_dense", "dense buffers' rows are joined into one"});
    if (forms.size() > usual) return forms;
    std::optional<DenseForm> narrow = with_flat_channels(last());
    if (narrow && !with_short_rows(last(), written_variables(stage.body)).empty()) return forms;
    if (narrow && narrow->shuffled && forms.empty())
        for (const int64_t count : {3, 4})
            if (auto form = with_channels(stage, narrow->shuffled, count)) forms.push_back(std::move(*form));
    if (!narrow) narrow = with_wide_columns(last());
    if (narrow) forms.push_back(std::move(*narrow));
    return forms;
}

} // namespace kgenc::cpu
