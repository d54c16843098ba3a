#include "codegen/passes/merge_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A prefix that costs more than this is not worth repeating at each inner point.
constexpr int64_t cheap_prefix = 64;

bool ranges_avoid(std::span<const Axis> axes, const VarSet& changing) {
    return std::all_of(axes.begin(), axes.end(), [&](const Axis& axis) {
        return is_invariant(axis.begin, changing) && is_invariant(axis.end, changing);
    });
}

void absorb_inner_foreach(Stmt& stmt, const Kernel& kernel) {
    auto* outer = stmt.as<Foreach>();
    if (!outer || outer->body.empty() || !outer->body.back().is<Foreach>()) return;
    const Statements prefix = Statements(outer->body).first(outer->body.size() - 1);
    Foreach& inner = *outer->body.back().as<Foreach>();
    if (!buffers_among(written_variables(prefix)).empty() || cost_of(prefix) > cheap_prefix || can_fault(prefix) ||
        !ranges_avoid(inner.axes, changed_variables(only(stmt))) ||
        intersect(read_variables(prefix), with_aliases(buffers_among(written_variables(inner.body)), kernel)))
        return;
    Foreach taken = std::move(inner);
    outer->body.pop_back();
    outer->axes.insert(outer->axes.end(), taken.axes.begin(), taken.axes.end());
    append(outer->body, std::move(taken.body));
}

/// How many dimensions follow the one along which the index slides a window; -1 if there is none.
int64_t depth_in_window(const Var& index, Statements body) {
    int64_t depth = -1;
    visit_exprs(body, Op::Load, [&](const Expr& access) {
        const int64_t rank = std::ssize(access->variable->dimensions);
        for (int64_t k = 0; k < rank; k++)
            if (mentions(access->operands[k], {index}) && variables_of(access->operands[k]).size() > 1)
                depth = std::max(depth, rank - 1 - k);
    });
    return depth;
}

bool is_window(const Reduction& reduction) {
    return trip_count(reduction.axes).value_or(largest_size) <= cheap_prefix &&
           std::ranges::all_of(reduction.axes,
                               [&](const Axis& axis) { return depth_in_window(axis.index, reduction.body) >= 0; });
}

/// Row by row, however it was written.
void order_window(Stmt& stmt) {
    auto* window = stmt.as<Reduction>();
    if (!window || window->axes.size() < 2 || !is_window(*window)) return;
    std::ranges::stable_sort(window->axes, std::greater<>(),
                             [&](const Axis& axis) { return depth_in_window(axis.index, window->body); });
}

void absorb_inner_reduction(Stmt& stmt) {
    auto* outer = stmt.as<Reduction>();
    const Reduction* inner = outer ? nested_total(*outer) : nullptr;
    if (!inner || (trip_count(inner->axes) && !(is_window(*outer) && is_window(*inner)))) return;
    Reduction taken = *inner;
    Accumulator &own = outer->accumulators[0], &other = taken.accumulators[0];
    outer->axes.insert(outer->axes.end(), taken.axes.begin(), taken.axes.end());
    outer->body = std::move(taken.body);
    rename(outer->combine, {{own.term, other.term}});
    own.term = other.term;
}

/// Moves `later` into an earlier reduction of `block` over the same range, if nothing between them matters to it.
bool join_earlier(Block& block, const Stmt& later, const Kernel& kernel) {
    if (!later.is<Reduction>() || trip_count(axes_of(later)).value_or(largest_size) <= cheap_prefix) return false;
    const VarSet inputs = with_aliases(free_variables(only(later)), kernel);
    for (auto earlier = block.rbegin(); earlier != block.rend(); ++earlier) {
        const VarSet changed = changed_variables(only(*earlier));
        if (intersect(changed, inputs) || earlier->is<Foreach>() || jumps_out(only(*earlier)) ||
            earlier->is<Require>() || contains<Return>(only(*earlier)))
            return false;
        Renaming renaming;
        auto* first = earlier->as<Reduction>();
        if (!first || !match_axes(first->axes, axes_of(later), renaming)) continue;
        Block renamed{later};
        rename(renamed, renaming);
        Reduction& second = *renamed[0].as<Reduction>();
        first->accumulators.insert(first->accumulators.end(), second.accumulators.begin(), second.accumulators.end());
        append(first->start, std::move(second.start));
        append(first->body, std::move(second.body));
        append(first->combine, std::move(second.combine));
        return true;
    }
    return false;
}

/// Planners do most for a point that starts with its long reduction, so what that does not need comes after it.
void lead_with_reduction(Stmt& stmt) {
    auto* points = stmt.as<Foreach>();
    if (!points) return;
    Block& body = points->body;
    const auto first = std::ranges::find_if_not(body, [](const Stmt& each) { return each.is<Declare>(); });
    if (first != body.end() && first->is<Reduction>() &&
        trip_count(axes_of(*first)).value_or(largest_size) > cheap_prefix &&
        !intersect(changed_variables({body.begin(), first}), free_variables(only(*first))) &&
        written_variables({body.begin(), first}).empty())
        std::rotate(body.begin(), first, first + 1);
}

} // namespace

bool match_axes(std::span<const Axis> first, std::span<const Axis> second, Renaming& renaming) {
    if (first.size() != second.size()) return false;
    for (size_t k = 0; k < first.size(); k++) {
        if (!same(first[k].begin, second[k].begin) || !same(first[k].end, second[k].end)) return false;
        renaming[second[k].index] = first[k].index;
    }
    return true;
}

void merge_loops(Kernel& kernel) {
    rewrite_stmts(kernel.body, [&](Stmt stmt, Block& out) {
        absorb_inner_foreach(stmt, kernel);
        absorb_inner_reduction(stmt);
        order_window(stmt);
        lead_with_reduction(stmt);
        if (!join_earlier(out, stmt, kernel)) out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::ir
