// Chooses the axes that get lanes, by a rough count of operations.
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/plan.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/lanes.hpp"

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
    if (is_division(expr->op) && !steps.divergence.varies(expr->operands[1])) return 0;
    if (expr->op != Op::Load) return has_vector_form(expr) ? 0 : static_cast<double>(cost_of(Block{Evaluate{expr}}));
    if (expr->variable->rank() == 0) return 0;
    const auto step = steps.step(expr);
    if (!is_written && is_small_table(*expr->variable)) return shuffled_cost;
    if (step == 0 || (is_buffer(expr->variable) && (step == 1 || step == -1))) return 0;
    // A loop that goes along a point's own block of the row takes it as a record.
    constexpr int64_t widest_block = 8;
    const bool is_in_block = variables_of(expr->indices().back()).size() > 1;
    const bool shuffles =
        is_buffer(expr->variable) && step && std::abs(*step) <= most_fields &&
        (has_records(*expr->variable) || (step > 0 && step <= (is_in_block ? widest_block : widest_spacing)));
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

/// Whether the first axis may move past the others. An empty range hides a fault in the bounds inside it.
bool may_go_last(std::span<const Axis> axes) {
    const auto is_free = [&](const Expr& bound) { return !mentions(bound, {axes[0].index}) && !can_fault(bound); };
    return axes.size() == 1 ||
           std::ranges::all_of(axes, [&](const Axis& axis) { return is_free(axis.begin) && is_free(axis.end); });
}

/// The cheapest of: no lanes for the statement itself, and lanes along each axis that may go last.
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
        if (!may_go_last(axes.subspan(k))) continue;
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

} // namespace

bool fits_the_stack(Statements body, int64_t most_elements) { return local_elements(body) <= most_elements; }

VarSet cheapest_lane_axes(const Foreach& stage) { return choose_lanes(stage).lane_axes; }

} // namespace kgenc::cpu
