// Chooses a plan from a stage's accesses.
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/plan.hpp"
#include "backends/cpu/windows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/abreast.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc::cpu {

using namespace ir;

namespace {

constexpr int64_t window_rows = 4;

/// Over all that one point evaluates, if loops of unknown length have so many `turns`.
double total_weight(Statements block, int64_t turns, Callback<double(const Expr&)> weight) {
    double total = 0;
    for (const Stmt& stmt : block) {
        for (const Expr* root : expressions_of(stmt)) visit(*root, [&](const Expr& expr) { total += weight(expr); });
        const auto trips = static_cast<double>(trip_count(axes_of(stmt)).value_or(turns));
        for (const Block* inner : blocks_of(stmt)) total += trips * total_weight(*inner, turns, weight);
    }
    return total;
}

/// How often one point reads a buffer, at least.
double reads_of(const Var& buffer, Statements block) {
    return total_weight(block, 1, [&](const Expr& expr) { return expr->variable == buffer ? 1.0 : 0.0; });
}

/// Whether neighbours along `band` read some of the same rows.
bool shares_rows(const Footprint& footprint, const Var& band, const Var& lane) {
    return footprint.row() && footprint.row()->axis == lane &&
           std::ranges::any_of(footprint.spans,
                               [&](const Span& span) { return span.axis == band && span.length(1) > span.scale; });
}

/// As opposed to a cross.
bool fills_its_box(const Footprint& footprint, Statements body) {
    double box = 1;
    for (const Span& span : footprint.spans) box *= static_cast<double>(span.length(1));
    return 3 * reads_of(footprint.buffer(), body) > 2 * box;
}

/// A large window of narrow elements waits for its arithmetic, and not for memory.
bool streams_in_bands(const Block& body) {
    constexpr double most_narrow_reads = 16;
    const auto suits = [&](const Var& buffer) {
        return bytes_of(buffer->type) >= 4 || reads_of(buffer, body) <= most_narrow_reads;
    };
    return can_put_off_stores(body) && std::ranges::all_of(buffers_among(read_variables(body)), suits);
}

bool can_band(const Foreach& stage) {
    constexpr int64_t costliest_window = 400;
    return cost_of(stage.body) <= costliest_window && reduce_buffers(stage.body).empty();
}

/// A cross that reaches into other planes shares few loads among the rows of a band. It goes from plane to plane
/// instead, with a strip of their rows that stays in the cache.
void choose_strip_of_planes(const Foreach& stage, const Footprints& footprints, Plan& plan) {
    constexpr int64_t strip_bytes = 128 << 10;
    const std::span<const Axis> axes = stage.axes;
    const Var& lane = axes.back().index;
    const auto is_cross = [&](const Footprint& footprint) {
        return shares_rows(footprint, axes.end()[-2].index, lane) &&
               shares_rows(footprint, axes.end()[-3].index, lane) && !fills_its_box(footprint, stage.body);
    };
    if (axes.size() < 3 || !plan.lane_axes.contains(lane)) return;
    const auto cross = std::ranges::find_if(footprints.all(), is_cross);
    if (cross == footprints.all().end()) return;
    plan.strip_axis = axes.end()[-2].index;
    plan.strip = few_rows;
    plan.strip_points = strip_bytes / (bytes_of(cross->buffer()->type) * cross->buffer()->elements());
}

void choose_band(const Foreach& stage, const VarSet& changing, Plan& plan) {
    constexpr int64_t band_bytes = 1024;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || stage.axes.size() < 2) return;
    const Footprints footprints(stage.axes, stage.body);
    choose_strip_of_planes(stage, footprints, plan);
    const bool may_band = !plan.strip_axis && can_band(stage), may_repeat = is_repeatable(stage.body, changing);
    for (auto axis = stage.axes.rbegin(); axis != stage.axes.rend(); ++axis) {
        if (axis->index == lane || trip_count({&*axis, 1}).value_or(largest_size) < 2 * window_rows) continue;
        if (const std::vector<Expr> reads = crossed_reads(stage.body, axis->index, lane, changing); !reads.empty()) {
            plan = {.lane_axes = plan.lane_axes,
                    .band_axis = axis->index,
                    .band_rows = 0,
                    .band_part = band_bytes / std::min(bytes_of(reads[0]->type), 4)};
            return;
        }
        for (const Footprint& footprint : footprints.all()) {
            // A band would have too many rows open, and nothing to share.
            const bool is_apart = footprint.is_shifted_planes();
            // Where points cannot be repeated the ends cost more, which only a full window makes up for.
            const bool gains =
                may_repeat || (!changing.contains(footprint.buffer()) && footprint.reads >= small_window);
            if (!may_band || is_apart || !gains || !shares_rows(footprint, axis->index, lane)) continue;
            plan = {.lane_axes = plan.lane_axes,
                    .band_axis = axis->index,
                    .band_rows = window_rows,
                    .may_stream = streams_in_bands(stage.body)};
            return;
        }
    }
}

/// Where a place in the row takes some working out, as when an image is resized, a band of rows shares that.
void choose_sharing_band(const Foreach& stage, const VarSet& changing, Plan& plan) {
    const Var lane = lane_axis_of(stage, plan);
    if (plan.band_axis || stage.axes.size() < 2 || lane != stage.axes.back().index || !can_band(stage) ||
        !is_repeatable(stage.body, changing))
        return;
    const Axis& rows = stage.axes.end()[-2];
    Divergence down(stage.body, {rows.index});
    LaneSteps steps(lane, stage.body);
    const auto is_shared = [&](const Expr& access) {
        if (!is_buffer(access->variable) || access->op != Op::Load || access->variable->dimensions.empty())
            return false;
        const Expr& column = access->operands[access->variable->dimensions.size() - 1];
        return !steps.slope(column) && !down.varies(column);
    };
    if (trip_count({&rows, 1}).value_or(largest_size) >= 2 * window_rows && contains_expr(stage.body, is_shared))
        plan = {.lane_axes = plan.lane_axes,
                .band_axis = rows.index,
                .band_rows = window_rows,
                .may_stream = streams_in_bands(stage.body)};
}

/// Where every row of points reads the same rows of a buffer.
void choose_strip(const Foreach& stage, Plan& plan) {
    constexpr int64_t cached_bytes = 128 << 10, least_strip = 512;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || !plan.row_axis || plan.band_rows == 0) return;
    const IndexForms forms(indices_of(stage.axes), stage.body);
    VarSet shared;
    const auto is_shared = [&](const Expr& at) { return forms.axes_in(at).empty(); };
    visit_exprs(stage.body, Op::Load, [&](const Expr& access) {
        const size_t rank = is_buffer(access->variable) ? access->variable->dimensions.size() : 0;
        if (rank > 0 && forms.axes_in(access->operands[rank - 1]) == VarSet{lane} &&
            std::ranges::all_of(access->indices().first(rank - 1), is_shared) &&
            (rank == 1 || plan.vectors_abreast > 1))
            shared.insert(access->variable);
    });
    int64_t bytes = 0;
    for (const Var& buffer : shared)
        bytes += buffer->elements() * bytes_of(buffer->type) * (buffer->dimensions.size() > 1 ? few_rows : 1);
    if (bytes == 0) return;
    plan.strip_axis = lane;
    plan.strip = std::max(cached_bytes / bytes, least_strip);
}

/// Where each row is stored far from the last, but next to one of the turn before.
void choose_scattered_strip(const Foreach& stage, Plan& plan) {
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || !plan.row_axis || plan.band_axis) return;
    visit_accesses(stage.body, [&](const Expr& access, bool written) {
        const size_t rank = access->variable->dimensions.size();
        if (!written || access->op != Op::Load || rank < 3 || scalar_of(access->operands[rank - 1]) != lane) return;
        const Var next = scalar_of(access->operands[rank - 2]);
        if (next == plan.row_axis || !indices_of(stage.axes).contains(next)) return;
        plan.strip_axis = plan.row_axis;
        plan.strip = few_rows;
    });
}

/// For light loops whose turns wait for each other longer than for memory: a filter whose length is known only at
/// launch, or a search down columns of narrow elements.
void choose_abreast(const Foreach& stage, Plan& plan) {
    constexpr int64_t vectors = 4, costliest_turn = 16, most_carried_bytes = 16;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || plan.band_axis || cost_of(stage.body) <= costliest_turn * vectors) return;
    const auto is_unsuited = [](const Expr& expr) {
        return expr->op == Op::Call || (is_buffer(expr->variable) &&
                                        (fields_of(*expr->variable) > 1 || expr->variable->layout == Layout::Aosoa));
    };
    if (contains_expr(stage.body, is_unsuited) || can_fault(stage.body)) return;
    Block body = stage.body;
    serialise(body);
    const Axis& points = *std::ranges::find(stage.axes, lane, &Axis::index);
    const AbreastLoops loops = abreast_loops({&points, 1}, body);
    const auto is_light = [&](const InnerLoop& loop) {
        LaneSteps steps(lane, loop.turn);
        const bool searches = has_choices(loop.turn);
        return cost_of(loop.turn) <= costliest_turn && !contains_expr(loop.turn, [&](const Expr& access) {
                   if (!is_buffer(access->variable) || steps.step(access) == 0) return false;
                   const auto is_used = [&](const Axis& axis) { return mentions(access, {axis.index}); };
                   const bool waits_for_memory = std::ranges::all_of(stage.axes, is_used) &&
                                                 access->variable->dimensions.size() > stage.axes.size() &&
                                                 (!searches || bytes_of(access->variable->type) >= 4);
                   return steps.step(access) != 1 || waits_for_memory;
               });
    };
    if (!loops.inner.empty() && loops.carried <= most_carried_bytes && std::ranges::all_of(loops.inner, is_light))
        plan.vectors_abreast = vectors;
}

/// Where pixels whose channels the launch decides are transposed.
void choose_turned_strip(const Foreach& stage, Plan& plan) {
    constexpr int64_t elements = 512;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || !plan.row_axis || plan.band_axis) return;
    visit_accesses(stage.body, [&](const Expr& access, bool) {
        const size_t rank = access->variable->dimensions.size();
        if (access->op != Op::Load || rank < 3 || scalar_of(access->operands[rank - 2]) != plan.row_axis ||
            !mentions(access->operands[rank - 3], {lane}) || !mentions(access->operands[rank - 1], {lane}))
            return;
        plan.strip_axis = lane;
        plan.strip = elements;
    });
}

bool only_reads(const Foreach& stage, const Plan& plan) {
    constexpr int64_t costliest_term = 4;
    const auto is_light = [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Reduction>();
        return loop && intersect(indices_of(loop->axes), plan.lane_axes) && cost_of(loop->body) <= costliest_term &&
               buffers_among(free_variables(loop->body)).size() == 1;
    };
    return plan.lane_axes.size() == 1 && contains_stmt(stage.body, is_light);
}

VarSet buffers_to_read_once(const Foreach& stage, const Plan& plan) {
    constexpr int64_t most_a_field = 6;
    if (plan.band_rows > 1 && has_ranges(stage.body)) return buffers_among(read_variables(stage.body));
    VarSet updated = buffers_among(written_variables(stage.body));
    int64_t fields = 0;
    for (const Var& buffer : updated) fields += buffer->elements();
    std::erase_if(updated, [](const Var& buffer) { return buffer->direction != Direction::InOut; });
    return fields > 1 && cost_of(stage.body) <= most_a_field * fields ? updated : VarSet{};
}

bool is_irregular(const Foreach& stage) {
    const VarSet own = changed_variables(Block{stage});
    const auto may_run_long = [&](const Stmt& stmt) {
        const std::span<const Axis> axes = axes_of(stmt);
        return stmt.is<While>() || (stmt.is<For>() && !trip_count(axes) && jumps_out(stmt.as<For>()->body)) ||
               !is_known(axes, own);
    };
    const std::vector<FunctionRef> functions = called_functions(stage.body);
    return contains_stmt(stage.body, may_run_long) ||
           std::any_of(functions.begin(), functions.end(),
                       [](const FunctionRef& function) { return contains<While>(function->body); });
}

} // namespace

Var lane_axis_of(const Foreach& stage, const Plan& plan) {
    for (const Axis& axis : stage.axes)
        if (plan.lane_axes.contains(axis.index)) return axis.index;
    return {};
}

int64_t count_open_lines(const Foreach& stage, const Plan& plan, const VarSet& results) {
    constexpr int64_t few_turns = 4;
    double most = 1;
    const auto count = [&](const Foreach& loop) {
        const Var lane = lane_axis_of(loop, plan);
        if (!lane || results.empty()) return;
        LaneSteps steps(lane, loop.body);
        // The stores that fill a record share its lines.
        const auto share = [&](const Expr& access) {
            if (access->op != Op::Load || !results.contains(access->variable)) return 0.0;
            return 1 / std::max(static_cast<double>(steps.step(access).value_or(1)), 1.0);
        };
        most = std::max(most, total_weight(loop.body, few_turns, share));
    };
    count(stage);
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<Foreach>()) count(*loop);
    });
    return std::llround(std::min<double>(most, INT32_MAX));
}

Plan plan_stage(const Foreach& stage, const VarSet& changing) {
    Plan plan{.lane_axes = cheapest_lane_axes(stage)};
    if (plan.lane_axes.empty() && fits_the_stack(stage.body) && is_transpose(stage))
        plan.lane_axes = {stage.axes.back().index};
    choose_band(stage, changing, plan);
    choose_sharing_band(stage, changing, plan);
    choose_fetches(stage, plan);
    choose_abreast(stage, plan);
    if (!plan.strip_axis) {
        choose_strip(stage, plan);
        choose_scattered_strip(stage, plan);
        choose_turned_strip(stage, plan);
    }
    if (!lane_axis_of(stage, plan)) plan.batch = batch_size(stage, plan.lane_axes);
    plan.reads_halves = only_reads(stage, plan);
    plan.read_once = buffers_to_read_once(stage, plan);
    plan.irregular = is_irregular(stage);
    return plan;
}

Plan plan_inside(const Foreach& stage) {
    Plan plan{.lane_axes = cheapest_lane_axes({.body = stage.body}), .irregular = is_irregular(stage)};
    choose_fetches(stage, plan);
    return plan;
}

Plan plan_along(const Foreach& stage, const Var& lane) {
    Plan plan{.lane_axes = {lane}};
    choose_fetches(stage, plan);
    return plan;
}

} // namespace kgenc::cpu
