#include "backends/cpu/keep_terms.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/merge_loops.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// `between` are the statements between the two.
void keep_term(Reduction& reduction, Statements between, Foreach& points, const VarSet& changing) {
    constexpr int64_t least_cost = 10;
    Renaming indices;
    if (points.body.size() != 1 || !points.body[0].is<Store>() || reduction.body.size() != 1 ||
        !reduction.body[0].is<Declare>() || !match_axes(reduction.axes, points.axes, indices))
        return;
    Block renamed = points.body;
    rename(renamed, indices);
    const Store store = *renamed[0].as<Store>();
    const Expr term = reduction.body[0].as<Declare>()->value;
    VarSet later = changed_variables(between);
    for (const Accumulator& accumulator : reduction.accumulators) later.insert(accumulator.total);
    if (!term || store.combine != Combine::None || !is_buffer(store.target->variable) || can_fault(renamed) ||
        mentions(store.target, later) || touches_buffers(between) || contains<For>(between) || jumps_out(between) ||
        std::ranges::any_of(store.target->operands, [](const Expr& at) { return touches_buffers(at); }) ||
        std::ranges::any_of(points.axes, [&](const Axis& axis) {
            return !is_invariant(axis.begin, later) || !is_invariant(axis.end, later);
        }))
        return;
    const Expr value = find_certain(term, [&](const Expr& part) {
        return part->type == store.target->type && !mentions(part, later) &&
               cost_of(Block{Evaluate{part}}) >= least_cost &&
               contains(store.value, [&](const Expr& other) { return same(other, part); });
    });
    if (!value) return;

    // The buffer may be the input too, whose element is then lost: nothing may read it again.
    const auto reads_elsewhere = [&](const Expr& part) {
        return changing.contains(part->variable) && !std::ranges::equal(part->operands, store.target->operands, same);
    };
    Block rest{Evaluate{store.value}};
    replace_value(rest, value, number(value->type, 0));
    if (contains(term, reads_elsewhere) || intersect(free_variables(rest), changing)) return;

    Block body;
    const Expr kept = declare(body, "kept", value);
    replace_value(reduction.body, value, kept);
    append(body, std::move(reduction.body));
    body.emplace_back(Store{store.target, kept});
    reduction.body = std::move(body);
    replace_value(renamed, value, store.target);
    Renaming back;
    for (const auto& [own, other] : indices) back[other] = own;
    rename(renamed, back);
    points.body = std::move(renamed);
}

} // namespace

void keep_terms(Block& body, const VarSet& changing) {
    for (auto first = body.begin(); first != body.end(); ++first) {
        const auto second = std::find_if(first, body.end(), [](const Stmt& stmt) { return stmt.is<Foreach>(); });
        if (first->is<Reduction>() && second != body.end())
            keep_term(*first->as<Reduction>(), {first + 1, second}, *second->as<Foreach>(), changing);
    }
}

} // namespace kgenc::cpu
