// Chooses how a stage is first split into others.
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/noted_combines.hpp"
#include "backends/cpu/plan.hpp"
#include "backends/cpu/positions.hpp"
#include "backends/cpu/strips.hpp"
#include "backends/cpu/tallies.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Whether a loop walks down the rows of a buffer that no two points share.
bool walks_columns(const Stmt& loop, const Foreach& stage, const Var& lane) {
    LaneSteps steps(lane, stage.body);
    const IndexForms forms({axes_of(loop)[0].index}, *blocks_of(loop)[loop.is<Reduction>() ? 1 : 0]);
    return contains_expr(only(loop), [&](const Expr& access) {
        const auto is_used = [&](const Axis& axis) { return mentions(access, {axis.index}); };
        return is_buffer(access->variable) && access->op == Op::Load && steps.step(access) > 0 &&
               !slides_along_row(access, axes_of(loop)[0].index) &&
               std::ranges::any_of(access->operands, [&](const Expr& at) { return !forms.axes_in(at).empty(); }) &&
               std::ranges::all_of(stage.axes, is_used);
    });
}

/// Whether the rows of one point lie between those of the others, as the planes of a channel do in a batch of images.
bool crosses_points(const Reduction& reduction, const Foreach& stage) {
    return !stage.axes.empty() && reduction.axes.size() > 1 && contains_expr(reduction.body, [&](const Expr& access) {
        if (!is_buffer(access->variable) || access->op != Op::Load) return false;
        const std::span<const Expr> indices = access->indices().first(access->variable->dimensions.size());
        const auto place_of = [&](const Axis& axis) {
            return std::ranges::find_if(indices, [&](const Expr& at) { return mentions(at, {axis.index}); });
        };
        return place_of(reduction.axes[0]) < place_of(stage.axes.back()) &&
               place_of(stage.axes.back()) < place_of(reduction.axes.back()) &&
               place_of(reduction.axes.back()) != indices.end();
    });
}

int64_t narrowest_read(const Reduction& reduction) {
    int64_t bytes = 4;
    for (const Var& buffer : buffers_among(free_variables(reduction.body)))
        if (buffer->dimensions.size() > 1) bytes = std::min(bytes, bytes_of(buffer->type) * fields_of(*buffer));
    return bytes;
}

/// Long rows may all fall in one set of the cache, which matters where a vector takes only a part of each line. Rows
/// that are read only once can bear to overfill it. `is_cheap` if the split carries little from row to row.
Split down_many_rows(Split split, std::span<const Axis> rows, const Foreach& stage, bool is_cheap) {
    constexpr int64_t cache_ways = 8, long_row = 1024;
    const int64_t few_long_rows = split.kind == Split::Kind::Sweeps ? 2 * cache_ways : cache_ways;
    const Axis& row = *std::ranges::find(stage.axes, split.lane_axis, &Axis::index);
    const Expr stay_cached = either(is_cheap ? boolean(false) : fills_lines(), less(length_of(row), long_row));
    split.condition = less(select(stay_cached, index(few_rows), index(few_long_rows)), points_of(rows));
    split.reason = fmt::format("{} has more than {} values, or {} for long rows{}",
                               join(rows, " by ", [](const Axis& axis) { return axis.index->name; }), few_rows,
                               few_long_rows, is_cheap ? "" : " without AVX-512");
    return split;
}

/// For points that go down their columns more than once, or in order.
Split plan_columns(const Foreach& stage, const Var& lane) {
    constexpr int64_t most_carried = 16, widest_kept = 64, costliest_row = 64 * 200;
    const VarSet own = changed_variables(Block{stage});
    const auto is_wide = [&](const Stmt& stmt) {
        return is_range(stmt) && trip_count(axes_of(stmt)).value_or(largest_size) > widest_kept &&
               is_known(axes_of(stmt), own);
    };
    const bool has_stages = std::ranges::count_if(stage.body, is_wide) > 1;
    // A strip's loops do not know that it starts at a block.
    const auto has_blocks = [](const Expr& expr) { return expr->variable && expr->variable->layout == Layout::Aosoa; };
    if (!fits_the_stack(stage.body, most_carried) || (!has_stages && contains_expr(stage.body, has_blocks))) return {};
    for (const Stmt& stmt : stage.body) {
        if (!(has_stages ? is_wide(stmt) : is_long_walk(stmt, own)) || cost_of(only(stmt)) > costliest_row ||
            !walks_columns(stmt, stage, lane))
            continue;
        return down_many_rows({.kind = has_stages ? Split::Kind::Stages : Split::Kind::Strips, .lane_axis = lane},
                              axes_of(stmt).first(1), stage, false);
    }
    return {};
}

bool combines_along_row(const Foreach& stage) {
    LaneSteps steps(stage.axes.back().index, stage.body);
    return contains_stmt(stage.body, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        return store && store->combine != Combine::None && steps.step(store->target) == 1;
    });
}

Split plan_copies(const Foreach& stage) {
    constexpr int64_t small_buffer = 2048, points_an_element = 8, cheap_point = 16;
    Expr elements = index(0);
    for (const auto& [buffer, combine] : reduce_buffers(stage.body)) elements = elements + elements_from(*buffer);
    // A place that comes from floats is better worked out in vectors.
    const bool is_cheap =
        cost_of(stage.body) <= cheap_point && !contains_expr(stage.body, [](const Expr& expr) {
            return expr->op == Op::Cast && is_integer(expr->type) && is_float(expr->operands[0]->type);
        });
    const Expr byte = tallied_byte(stage);
    const bool notes = !is_cheap && !byte && can_note_combines(stage.body);
    if (constant_value(elements).value_or(largest_size) <= small_buffer)
        return {.kind = Split::Kind::Copies,
                .ways = (is_cheap || notes) && !byte ? 4 : 1,
                .byte = byte,
                .notes = notes,
                .condition = boolean(true)};
    return {.kind = Split::Kind::Copies,
            .byte = byte,
            .notes = notes,
            .is_cheap = is_cheap && !combines_along_row(stage),
            .condition = at_most(elements * points_an_element, points_of(stage.axes)),
            .reason = "there are far more points than elements"};
}

} // namespace

Split plan_split(const Foreach& stage, const Plan& plan) {
    constexpr int64_t few_points = 32, long_tasks = 4;
    if (!reduce_buffers(stage.body).empty()) return stage.axes.empty() ? Split{} : plan_copies(stage);

    const Var lane = lane_axis_of(stage, plan);
    if (Split columns = lane ? plan_columns(stage, lane) : Split{}; columns.kind != Split::Kind::None) return columns;

    const VarSet own = changed_variables(Block{stage});
    const auto is_long = [](const Stmt& stmt) {
        return is_range(stmt) && trip_count(axes_of(stmt)).value_or(largest_size) > few_rows;
    };
    const auto found = std::find_if(stage.body.begin(), stage.body.end(), is_long);
    if (found == stage.body.end() || !found->is<Reduction>() || plan.band_rows > 1 ||
        std::any_of(found + 1, stage.body.end(), is_long))
        return {};
    // Every part repeats what comes before the reduction.
    const Statements prefix(stage.body.begin(), found);
    const Reduction& reduction = *found->as<Reduction>();
    if (!buffers_among(written_variables(prefix)).empty() || !is_known(std::span(reduction.axes).first(1), own) ||
        contains_stmt(prefix, is_long))
        return {};

    Split split{.kind = Split::Kind::Chunks, .reduction = prefix.size(), .condition = boolean(true)};
    if (lane && walks_columns(*found, stage, lane)) {
        const bool counts_all = is_known(reduction.axes, own) && !trip_count(reduction.axes);
        split = down_many_rows({.kind = Split::Kind::Sweeps,
                                .reduction = prefix.size(),
                                .lane_axis = lane,
                                .bytes = narrowest_read(reduction)},
                               std::span(reduction.axes).first(counts_all ? reduction.axes.size() : 1), stage,
                               positions_in(reduction).empty());
        if (!positions_in(reduction).empty())
            split.condition = both(
                split.condition, both(at_least(reduction.axes[0].begin, 0), at_most(reduction.axes[0].end, INT32_MAX)));
    } else if (!lane && crosses_points(reduction, stage) && is_known(reduction.axes, own)) {
        split.kind = Split::Kind::Sweeps;
        split.bytes = narrowest_read(reduction);
        split.condition = less(task_work(), size_product(points_of(stage.axes), work_of(only(*found), own)));
        split.reason = "there is much work";
    } else if (trip_count(stage.axes).value_or(largest_size) > few_points) {
        split.condition = at_most(points_of(stage.axes), few_points);
        if (is_constant(split.condition, 0)) return {};
        split.condition = both(split.condition, less(task_work() * long_tasks, work_of(only(*found), own)));
        split.reason = fmt::format("there are at most {} points, each with much work", few_points);
    } else if (const auto work = constant_value(work_of(only(*found), own)); work && *work < 1 << 20) {
        return {};
    }
    return is_constant(split.condition, 0) ? Split{} : split;
}

} // namespace kgenc::cpu
