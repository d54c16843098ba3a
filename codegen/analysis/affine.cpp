#include "codegen/analysis/affine.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// Factors and constants stay below this, so that nothing here overflows.
constexpr int64_t largest_factor = 1 << 20;

bool is_modest(int64_t value) { return value > -largest_factor && value < largest_factor; }

std::optional<Affine> plus_multiple(Affine sum, const Affine& other, int64_t factor) {
    for (const auto& [variable, own] : other.terms) sum.terms[variable] += factor * own;
    std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
    sum.constant += factor * other.constant;
    sum.base = factor == -1 ? sum.base - other.base : sum.base + other.base * factor;
    const bool modest =
        std::all_of(sum.terms.begin(), sum.terms.end(), [](const auto& term) { return is_modest(term.second); });
    if (!modest || !is_modest(sum.constant)) return {};
    return sum;
}

} // namespace

IndexForms::IndexForms(const VarSet& axes, Statements body) : axes(axes), changing(changed_variables(body)) {
    changing.insert(axes.begin(), axes.end());
    const VarSet written = written_variables(body);
    visit_stmts(body, [&](const Stmt& stmt) {
        for (const Axis& axis : axes_of(stmt)) {
            const auto begin = constant_value(axis.begin), end = constant_value(axis.end);
            if (begin && end && *begin < *end && is_modest(*begin) && is_modest(*end))
                loops[axis.index] = {*begin, *end - 1};
            dependences[axis.index] = axes_in(axis.begin);
        }
        const auto* declaration = stmt.as<Declare>();
        if (!declaration || !declaration->value || !is_integer(declaration->variable->type)) return;
        dependences[declaration->variable] = axes_in(declaration->value);
        if (!written.contains(declaration->variable)) definitions[declaration->variable] = of(declaration->value);
    });
}

bool IndexForms::is_invariant(const Expr& expr) const { return ir::is_invariant(expr, changing); }

std::optional<std::pair<int64_t, int64_t>> IndexForms::loop_range(const Var& index) const {
    const auto found = loops.find(index);
    if (found == loops.end()) return {};
    return found->second;
}

VarSet IndexForms::axes_in(const Expr& index) const {
    VarSet found;
    for (const Var& variable : variables_of(index)) {
        if (axes.contains(variable)) found.insert(variable);
        if (const auto known = dependences.find(variable); known != dependences.end())
            found.insert(known->second.begin(), known->second.end());
    }
    return found;
}

/// Whether the value is too small for 32-bit arithmetic to wrap.
bool IndexForms::is_small(const Affine& form) const {
    int64_t most = std::abs(form.constant);
    for (const auto& [variable, factor] : form.terms) {
        const auto range = loop_range(variable);
        if (!range) return false;
        most += std::abs(factor) * std::max(std::abs(range->first), std::abs(range->second));
    }
    return is_constant(form.base, 0) && is_modest(most);
}

std::optional<Affine> IndexForms::of_operation(const Expr& index) const {
    if (index->op == Op::Cast) return is_signed(index->operands[0]->type) ? of(index->operands[0]) : std::nullopt;
    const Affine zero{.base = ir::index(0)};
    if (index->op == Op::Negate) {
        const auto operand = of(index->operands[0]);
        return operand ? plus_multiple(zero, *operand, -1) : std::nullopt;
    }
    if (index->op < Op::Add || index->op > Op::Multiply) return {};
    const auto left = of(index->operands[0]), right = of(index->operands[1]);
    if (!left || !right) return {};
    if (index->op != Op::Multiply) return plus_multiple(*left, *right, index->op == Op::Add ? 1 : -1);
    if (right->terms.empty() && is_constant(right->base, 0)) return plus_multiple(zero, *left, right->constant);
    if (left->terms.empty() && is_constant(left->base, 0)) return plus_multiple(zero, *right, left->constant);
    return {};
}

std::optional<Affine> IndexForms::of(const Expr& index) const {
    if (const auto value = constant_value(index); value && is_modest(*value))
        return Affine{.base = ir::index(0), .constant = *value};
    if (const Var variable = scalar_of(index)) {
        if (axes.contains(variable) || loops.contains(variable))
            return Affine{.terms = {{variable, 1}}, .base = ir::index(0)};
        if (const auto found = definitions.find(variable); found != definitions.end()) return found->second;
    }
    if (auto form = of_operation(index))
        if (index->type == Type::I64 || (index->type == Type::I32 && is_small(*form))) return form;
    if (is_invariant(index)) return Affine{.base = cast(Type::I64, index)};
    return {};
}

} // namespace kgenc::ir
