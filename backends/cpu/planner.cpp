// Chooses plans from a stage's accesses and a rough count of its operations.
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/plan.hpp"
#include "backends/cpu/positions.hpp"
#include "backends/cpu/strips.hpp"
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

// Costs are in scalar operations for one point.
constexpr double usual_lanes = 8, unknown_trips = 64;
constexpr double gather_cost = 1.5, scatter_cost = 2, shuffled_cost = 0.4;
/// Setting up a loop over vectors, and folding the lanes of a total together.
constexpr double loop_cost = 4, fold_cost = 8;

double trips_of(const Stmt& stmt) {
    double trips = stmt.is<While>() ? unknown_trips : 1;
    for (const Axis& axis : axes_of(stmt))
        trips *= static_cast<double>(trip_count({&axis, 1}).value_or(static_cast<int64_t>(unknown_trips)));
    return trips;
}

double own_cost(const Stmt& stmt) {
    int64_t cost = 0;
    for (const Expr* expr : expressions_of(stmt)) cost += cost_of(Block{Evaluate{*expr}});
    return static_cast<double>(cost);
}

int64_t local_elements(Statements body) {
    int64_t elements = 0;
    const auto add = [&](Statements block) {
        for (const Var& variable : declared_variables(block))
            elements += variable->extents.empty() ? 0 : variable->elements();
    };
    add(body);
    for (const FunctionRef& function : called_functions(body)) add(function->body);
    return elements;
}

/// What a node costs beyond its share of one vector operation.
double surcharge(const Expr& expr, bool is_written, LaneSteps& steps) {
    if (!steps.divergence.varies(expr)) return 0;
    if (expr->op != Op::Load) return has_vector_form(expr) ? 0 : static_cast<double>(cost_of(Block{Evaluate{expr}}));
    if (expr->variable->rank() == 0) return 0;
    const auto step = steps.step(expr);
    if (!is_written && is_small_table(*expr->variable)) return shuffled_cost;
    if (step == 0 || (is_buffer(expr->variable) && (step == 1 || step == -1))) return 0;
    const bool shuffles = is_buffer(expr->variable) && step > 0 &&
                          (step <= widest_spacing || (has_records(*expr->variable) && step <= most_fields));
    return shuffles ? shuffled_cost : is_written ? scatter_cost : gather_cost;
}

double vector_cost(Statements block, LaneSteps& steps, double lanes) {
    double cost = 0;
    for (const Stmt& stmt : block) {
        cost += own_cost(stmt) / lanes;
        const auto* store = stmt.as<Store>();
        if (store && store->combine != Combine::None) cost += scatter_cost;
        for (const Expr* root : expressions_of(stmt))
            visit(*root, [&](const Expr& expr) {
                cost += surcharge(expr, store && expr.get() == store->target.get(), steps);
            });
        const bool idles = !stmt.is<If>() && !blocks_of(stmt).empty() && steps.divergence.diverges(stmt);
        for (const Block* inner : blocks_of(stmt))
            cost += trips_of(stmt) * vector_cost(*inner, steps, idles ? lanes / 2 : lanes);
    }
    return cost;
}

struct Choice {
    double cost = 0;
    VarSet lane_axes;
};

/// The cheapest of: no lanes for the statement itself, and lanes along each axis that no other depends on.
Choice choose_lanes(const Stmt& stmt) {
    Choice best{own_cost(stmt)};
    Block body;
    for (const Block* inner : blocks_of(stmt)) append(body, *inner);
    for (const Stmt& inner : body) {
        Choice part = choose_lanes(inner);
        best.cost += trips_of(stmt) * part.cost;
        best.lane_axes.merge(part.lane_axes);
    }
    const std::span<const Axis> axes = axes_of(stmt);
    if (stmt.is<For>() || axes.empty() || !fits_the_stack(body)) return best;
    for (size_t k = axes.size(); k-- > 0;) {
        const Var& index = axes[k].index;
        if (std::any_of(axes.begin(), axes.end(), [&](const Axis& other) {
                return mentions(other.begin, {index}) || mentions(other.end, {index});
            }))
            continue;
        const auto length =
            static_cast<double>(trip_count(axes.subspan(k, 1)).value_or(static_cast<int64_t>(unknown_trips)));
        LaneSteps steps(index, body);
        const double each = vector_cost(body, steps, std::clamp(length / 2, 1.0, usual_lanes));
        const double cost =
            trips_of(stmt) * (each + loop_cost / std::max(length, 1.0)) + (stmt.is<Reduction>() ? fold_cost : 0);
        if (cost < best.cost) best = {cost, {index}};
    }
    return best;
}

/// How often one point reads a buffer.
double reads_of(const Var& buffer, Statements block) {
    double reads = 0;
    for (const Stmt& stmt : block) {
        for (const Expr* root : expressions_of(stmt))
            visit(*root, [&](const Expr& expr) { reads += expr->variable == buffer ? 1 : 0; });
        for (const Block* inner : blocks_of(stmt)) reads += trips_of(stmt) * reads_of(buffer, *inner);
    }
    return reads;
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

void choose_band(const Foreach& stage, const VarSet& changing, Plan& plan) {
    constexpr int64_t window_rows = 4, costliest_window = 400, band_bytes = 1024;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || stage.axes.size() < 2) return;
    const Footprints footprints(stage.axes, stage.body);
    const bool may_band = cost_of(stage.body) <= costliest_window && is_repeatable(stage.body, changing);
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
            if (!may_band || !shares_rows(footprint, axis->index, lane)) continue;
            plan = {
                .lane_axes = plan.lane_axes, .band_axis = axis->index, .band_rows = window_rows, .may_stream = false};
            // A cross gains most along its outermost axis, whose neighbours lie furthest out in the caches.
            if (fills_its_box(footprint, stage.body)) return;
        }
    }
}

/// A processor fetches ahead by itself only while a loop is reading, and only along a few rows. So the costliest loop
/// asks for what no other point has read.
void choose_fetches(const Foreach& stage, Plan& plan) {
    constexpr size_t most_streams = 4;
    int64_t highest = 0;
    const Block whole{stage};
    visit_stmts(whole, [&](const Stmt& stmt) {
        for (const Axis& axis : axes_of(stmt)) {
            if (!plan.lane_axes.contains(axis.index) || cost_of(only(stmt)) <= highest) continue;
            highest = cost_of(only(stmt));
            plan.fetching_axis = axis.index;
        }
    });
    const VarSet read = read_variables(stage.body);
    visit_accesses(stage.body, [&](const Expr& access, bool) {
        const Variable& buffer = *access->variable;
        const auto is_used = [&](const Axis& axis) { return mentions(access, {axis.index}); };
        const bool is_own = buffer.dimensions.size() >= stage.axes.size() + (lane_axis_of(stage, plan) ? 0 : 1) &&
                            std::all_of(stage.axes.begin(), stage.axes.end(), is_used);
        if (is_own && read.contains(access->variable) && !buffer.dimensions.empty() &&
            buffer.elements() == fields_of(buffer))
            plan.fetched.insert(access->variable);
    });
    if (plan.fetched.size() > most_streams) plan.fetched.clear();
    for (const Axis& axis : stage.axes)
        if (!plan.lane_axes.contains(axis.index)) plan.row_axis = axis.index;
}

/// Where every row of points reads the same row of a buffer.
void choose_strip(const Foreach& stage, Plan& plan) {
    constexpr int64_t cached_bytes = 128 << 10, least_strip = 512;
    const Var lane = lane_axis_of(stage, plan);
    if (!lane || !plan.row_axis || plan.band_rows == 0) return;
    const IndexForms forms(indices_of(stage.axes), stage.body);
    VarSet shared;
    visit_exprs(stage.body, [&](const Expr& access) {
        if (is_buffer(access->variable) && access->variable->dimensions.size() == 1 && access->op == Op::Load &&
            forms.axes_in(access->operands[0]) == VarSet{lane})
            shared.insert(access->variable);
    });
    int64_t bytes = 0;
    for (const Var& buffer : shared) bytes += buffer->elements() * bytes_of(buffer->type);
    if (bytes > 0) plan.strip = std::max(cached_bytes / bytes, least_strip);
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

/// Whether a loop walks down the rows of a buffer that no two points share.
bool walks_columns(const Stmt& loop, const Foreach& stage, const Var& lane) {
    LaneSteps steps(lane, stage.body);
    const IndexForms forms({axes_of(loop)[0].index}, *blocks_of(loop)[loop.is<Reduction>() ? 1 : 0]);
    return contains_expr(only(loop), [&](const Expr& access) {
        const auto is_used = [&](const Axis& axis) { return mentions(access, {axis.index}); };
        return is_buffer(access->variable) && access->op == Op::Load && steps.step(access) > 0 &&
               std::ranges::any_of(access->operands, [&](const Expr& at) { return !forms.axes_in(at).empty(); }) &&
               std::ranges::all_of(stage.axes, is_used);
    });
}

Split down_many_rows(Split split, const Axis& rows) {
    split.condition = less(few_rows, length_of(rows));
    split.reason = fmt::format("{} has more than {} values", rows.index->name, few_rows);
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
    if (local_elements(stage.body) > most_carried || (!has_stages && contains_expr(stage.body, has_blocks))) return {};
    for (const Stmt& stmt : stage.body) {
        if (!(has_stages ? is_wide(stmt) : is_long_walk(stmt, own)) || cost_of(only(stmt)) > costliest_row ||
            !walks_columns(stmt, stage, lane))
            continue;
        return down_many_rows({.kind = has_stages ? Split::Kind::Stages : Split::Kind::Strips, .lane_axis = lane},
                              axes_of(stmt)[0]);
    }
    return {};
}

Split plan_copies(const Foreach& stage) {
    constexpr int64_t small_buffer = 2048, points_an_element = 8, cheap_point = 16;
    Expr elements = index(0);
    for (const auto& [buffer, combine] : reduce_buffers(stage.body)) elements = elements + elements_of(*buffer);
    // A place that comes from floats is better worked out in vectors, and the ways are scalar.
    const bool is_cheap =
        cost_of(stage.body) <= cheap_point && !contains_expr(stage.body, [](const Expr& expr) {
            return expr->op == Op::Cast && is_integer(expr->type) && is_float(expr->operands[0]->type);
        });
    if (constant_value(elements).value_or(largest_size) <= small_buffer)
        return {.kind = Split::Kind::Copies, .ways = is_cheap ? 4 : 1, .condition = boolean(true)};
    return {.kind = Split::Kind::Copies,
            .condition = at_most(elements * points_an_element, points_of(stage.axes)),
            .reason = "there are far more points than elements"};
}

} // namespace

Var lane_axis_of(const Foreach& stage, const Plan& plan) {
    for (const Axis& axis : stage.axes)
        if (plan.lane_axes.contains(axis.index)) return axis.index;
    return {};
}

bool fits_the_stack(Statements body) {
    constexpr int64_t most_local_elements = 2048;
    return local_elements(body) <= most_local_elements;
}

Plan plan_stage(const Foreach& stage, const VarSet& changing) {
    Plan plan{.lane_axes = choose_lanes(stage).lane_axes};
    if (plan.lane_axes.empty() && fits_the_stack(stage.body) && is_transpose(stage))
        plan.lane_axes = {stage.axes.back().index};
    choose_band(stage, changing, plan);
    choose_fetches(stage, plan);
    choose_strip(stage, plan);
    plan.irregular = is_irregular(stage);
    return plan;
}

Plan plan_along(const Foreach& stage, const Var& lane) {
    Plan plan{.lane_axes = {lane}};
    choose_fetches(stage, plan);
    return plan;
}

Split plan_split(const Foreach& stage, const Plan& plan) {
    constexpr int64_t few_points = 32, many_terms = 16384, long_tasks = 4;
    if (!reduce_buffers(stage.body).empty()) return stage.axes.empty() ? Split{} : plan_copies(stage);

    const Var lane = lane_axis_of(stage, plan);
    if (Split columns = lane ? plan_columns(stage, lane) : Split{}; columns.kind != Split::Kind::None) return columns;

    const VarSet own = changed_variables(Block{stage});
    const auto is_long = [](const Stmt& stmt) {
        return is_range(stmt) && trip_count(axes_of(stmt)).value_or(largest_size) > few_rows;
    };
    const auto found = std::find_if(stage.body.begin(), stage.body.end(), is_long);
    if (found == stage.body.end() || !found->is<Reduction>() || std::any_of(found + 1, stage.body.end(), is_long))
        return {};
    // Every part repeats what comes before the reduction.
    const Statements prefix(stage.body.begin(), found);
    const Reduction& reduction = *found->as<Reduction>();
    if (!buffers_among(written_variables(prefix)).empty() || !is_known(std::span(reduction.axes).first(1), own) ||
        contains_stmt(prefix, is_long))
        return {};

    Split split{.kind = Split::Kind::Chunks, .reduction = prefix.size(), .condition = boolean(true)};
    if (lane && walks_columns(*found, stage, lane)) {
        split = down_many_rows({.kind = Split::Kind::Sweeps, .reduction = prefix.size(), .lane_axis = lane},
                               reduction.axes[0]);
        if (reduction.axes.size() > 1 && is_known(reduction.axes, own) && !trip_count(reduction.axes)) {
            split.condition = either(split.condition, less(many_terms, points_of(reduction.axes)));
            split.reason += fmt::format(", or there are more than {} terms", many_terms);
        }
        if (!positions_in(reduction).empty())
            split.condition = both(
                split.condition, both(at_least(reduction.axes[0].begin, 0), at_most(reduction.axes[0].end, INT32_MAX)));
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
