#include "backends/cpu/index_tables.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/split.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The offsets of records with such indices fit 32 bits.
constexpr int64_t largest_tabled = 1 << 26;

bool is_ratio(const Expr& expr) {
    return is_division(expr->op) && expr->type == Type::I64 && !constant_value(expr->operands[1]) &&
           expr->operands[0]->ops.has_any(Op::Multiply);
}

/// An index that every point works out, and that is known to be below `size`.
struct Subscript {
    Expr at, size;
};

void find_ratios(Statements body, const VarSet& written, Substitution& definitions, std::vector<Subscript>& found) {
    if (jumps_out(body)) return;
    for (const Stmt& stmt : body) {
        for (const Expr& access : certain_accesses(only(stmt))) {
            for (size_t k = 0; k < access->variable->dimensions.size(); k++) {
                const auto definition = definitions.find(scalar_of(access->operands[k]));
                const Expr& at = definition == definitions.end() ? access->operands[k] : definition->second;
                if ((access->access.unproved >> k & 1) == 0 &&
                    contains(at, [](const Expr& e) { return is_ratio(e); }) &&
                    std::ranges::none_of(found, [&](const Subscript& other) { return same(other.at, at); }))
                    found.push_back({at, access->variable->dimensions[k]});
            }
        }
        if (const auto* local = stmt.as<Declare>(); local && local->value && !written.contains(local->variable))
            definitions[local->variable] = local->value;
        if (const auto* loop = stmt.as<For>(); loop && trip_count({&loop->axis, 1}) > 0)
            find_ratios(loop->body, written, definitions, found);
    }
}

} // namespace

std::optional<DenseForm> with_index_tables(const Foreach& stage) {
    if (stage.axes.size() < 2 || !contains_op(stage.body, {Op::Divide, Op::FloorDivide}) ||
        !is_known(stage.axes, indices_of(stage.axes)))
        return {};
    Substitution definitions;
    std::vector<Subscript> subscripts;
    find_ratios(stage.body, written_variables(stage.body), definitions, subscripts);
    if (subscripts.empty()) return {};

    // An empty stage must not divide.
    DenseForm form{.stage = stage, .condition = less(0, points_of(stage.axes)), .suffix = "_tabled", .is_usual = true};
    Block lookups;
    for (const Subscript& subscript : subscripts) {
        const Expr& at = subscript.at;
        const auto axis = std::ranges::find_if(stage.axes, [&](const Axis& own) { return mentions(at, {own.index}); });
        if (axis == stage.axes.end() || touches_buffers(at) || at->contents.call) continue;
        VarSet others = changed_variables(Block{stage});
        others.erase(axis->index);
        if (mentions(at, others)) continue;
        const std::string name = axis->index->name + "_scaled";
        const Var table =
            declare_buffer(form.first, {.name = name + "_table", .type = Type::I32, .dimensions = {length_of(*axis)}});
        const Expr place = load(table, {axis->index - axis->begin});
        form.first.emplace_back(with_own_variables({{*axis}, {Store{place, cast(Type::I32, at)}}}));
        const Var scaled({.name = name, .type = Type::I64, .limit = largest_tabled});
        lookups.emplace_back(Declare{scaled, cast(Type::I64, place)});
        rewrite_exprs(form.stage.body, [&](const Expr& expr) { return same(expr, at) ? load(scaled) : expr; });
        form.condition = both(form.condition, at_most(subscript.size, largest_tabled));
    }
    if (lookups.empty()) return {};
    form.stage.body.insert(form.stage.body.begin(), lookups.begin(), lookups.end());
    form.description = "scaled indices come from tables";
    return form;
}

} // namespace kgenc::cpu
