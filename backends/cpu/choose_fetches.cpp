// A processor fetches ahead by itself only while a loop is reading, and only along a few rows. So the costliest loop
// asks for what no other point has read.
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/plan.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

void choose_fetching_loops(const Foreach& stage, Plan& plan) {
    int64_t highest = 0;
    const Block whole{stage};
    visit_stmts(whole, [&](const Stmt& stmt) {
        const std::span<const Axis> axes = axes_of(stmt);
        for (const Axis& axis : axes) {
            if (!plan.lane_axes.contains(axis.index)) continue;
            plan.last_axis = axis.index;
            if (cost_of(only(stmt)) <= highest) continue;
            highest = cost_of(only(stmt));
            plan.fetching_axis = axis.index;
            const std::span<const Axis> rows = axes.first(axes.size() - 1);
            const bool is_plane = &stmt != whole.data() && &axis == &axes.back() && !rows.empty();
            plan.rows_a_point = is_plane && is_known(rows, changed_variables(whole)) ? points_of(rows) : Expr();
        }
    });
}

/// Tells whether an access is to a part of its buffer that no other point reaches.
class OwnParts {
public:
    OwnParts(const Foreach& stage, const Plan& plan) : stage(stage), has_lanes(lane_axis_of(stage, plan)) {
        // A window may name its indices first.
        if (plan.band_rows > 1) forms.emplace(indices_of(stage.axes), stage.body);
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            for (const Axis& inner : axes_of(stmt))
                for (const Var& outer : variables_of(inner.begin)) blocks[outer].insert(inner.index);
        });
    }

    bool has(const Expr& access) const {
        const bool needs_row = !has_lanes && (stage.axes.empty() || !is_in_block(access, stage.axes.back()));
        return access->variable->dimensions.size() >= stage.axes.size() + (needs_row ? 1 : 0) &&
               std::ranges::all_of(stage.axes, [&](const Axis& axis) { return moves_with(access, axis); });
    }

private:
    const Foreach& stage;
    bool has_lanes;
    std::optional<IndexForms> forms;
    std::map<Var, VarSet> blocks; ///< for an axis, the inner ranges whose start it decides

    bool is_in_block(const Expr& access, const Axis& axis) const {
        return blocks.contains(axis.index) && mentions(access, blocks.at(axis.index));
    }

    bool moves_with(const Expr& access, const Axis& axis) const {
        const auto follows = [&](const Expr& at) {
            const auto form = forms ? forms->of(at) : std::nullopt;
            return form && form->terms.contains(axis.index);
        };
        return mentions(access, {axis.index}) || is_in_block(access, axis) ||
               std::ranges::any_of(access->operands, follows);
    }
};

void choose_fetched_buffers(const Foreach& stage, Plan& plan) {
    constexpr size_t most_streams = 8;
    constexpr int64_t most_planar_fields = 5;
    const VarSet read = read_variables(stage.body);
    const OwnParts own(stage, plan);
    visit_accesses(stage.body, [&](const Expr& access, bool) {
        const Variable& buffer = *access->variable;
        const bool is_blocked = buffer.layout == Layout::Aosoa && buffer.elements() <= most_fields;
        const bool is_planar = buffer.layout == Layout::Soa && buffer.elements() <= most_planar_fields;
        if (read.contains(access->variable) && !buffer.dimensions.empty() && own.has(access) &&
            (is_blocked || is_planar || buffer.elements() == fields_of(buffer)))
            plan.fetched.insert(access->variable);
    });
    // Blocks of many fields are worth asking for only where there is much to work out from each.
    constexpr int64_t least_cost_a_field = 25;
    int64_t fields = 0;
    for (const Var& buffer : plan.fetched) fields += buffer->elements();
    if (!lane_axis_of(stage, plan) || cost_of(stage.body) < least_cost_a_field * fields)
        std::erase_if(plan.fetched, [](const Var& buffer) { return has_blocked_fields(*buffer); });
    if (plan.fetched.size() > most_streams) plan.fetched.clear();
}

/// In a softmax, memory would be idle while the maximum is found.
void choose_early_fetch(const Foreach& stage, Plan& plan) {
    const auto first = std::ranges::find_if(stage.body, is_range);
    const Foreach* last = first == stage.body.end() ? nullptr : stage.body.back().as<Foreach>();
    if (!last || last->axes.size() != 1 || last->body.size() != 1 || !last->body[0].is<Store>()) return;
    const Axis &early = axes_of(*first)[0], &late = last->axes[0];
    const Expr& place = last->body[0].as<Store>()->target;
    const auto is_axis = [&](const Expr& at) { return indices_of(stage.axes).contains(scalar_of(at)); };
    const bool fills_own_row = plan.fetched.contains(place->variable) && late.index == plan.last_axis &&
                               is_constant(late.begin, 0) && scalar_of(place->operands.back()) == late.index &&
                               std::all_of(place->operands.begin(), place->operands.end() - 1, is_axis);
    if (!fills_own_row || !runs_to(early, late.end) || !plan.lane_axes.contains(early.index) ||
        early.index == plan.fetching_axis || early.index == late.index)
        return;
    plan.first_axis = early.index;
    plan.last_store = place;
}

} // namespace

void choose_fetches(const Foreach& stage, Plan& plan) {
    choose_fetching_loops(stage, plan);
    choose_fetched_buffers(stage, plan);
    choose_early_fetch(stage, plan);
    for (const Axis& axis : stage.axes)
        if (!plan.lane_axes.contains(axis.index)) plan.row_axis = axis.index;
}

} // namespace kgenc::cpu
