#include "codegen/passes/spelt_borders.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/folded_indices.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/find_ranges.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool is_remainder(const Expr& expr) {
    return expr->type == Type::I64 && (expr->op == Op::Remainder || expr->op == Op::Modulo);
}

bool may_choose(const Expr& expr) {
    return expr->op == Op::Select || expr->op == Op::Min || expr->op == Op::Max || expr->op == Op::Abs ||
           expr->op == Op::Call;
}

/// Whether some index of a buffer comes from a choice or an assignment. It saves asking the prover.
bool has_chosen_index(Statements body) {
    VarSet sources = written_variables(body);
    std::erase_if(sources, [](const Var& variable) { return variable->rank() > 0 || !is_integer(variable->type); });
    const auto is_from = [&](const Expr& value) {
        return !touches_buffers(value) &&
               (mentions(value, sources) || contains(value, [](const Expr& part) { return may_choose(part); }));
    };
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (declaration && declaration->value && is_integer(declaration->variable->type) && is_from(declaration->value))
            sources.insert(declaration->variable);
    });
    return contains_expr(body, [&](const Expr& expr) {
        return is_buffer(expr->variable) && expr->access == Access{} && std::ranges::any_of(expr->operands, is_from);
    });
}

/// Makes `if (i < 0) i = 0` a store of a choice, which dead code's removal can see through.
void choose_values(Block& body) {
    edit_stmts(body, [](Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        const auto lone_store = [](const Block& side) { return side.size() == 1 ? side[0].as<Store>() : nullptr; };
        const Store* then = branch ? lone_store(branch->then) : nullptr;
        if (!then || !is_integer(then->target->type) || !scalar_of(then->target) || touches_buffers(only(stmt))) return;
        const Store* otherwise = lone_store(branch->otherwise);
        if (!branch->otherwise.empty() && !(otherwise && same(otherwise->target, then->target))) return;
        Store joined{then->target, select(branch->condition, then->value, otherwise ? otherwise->value : then->target)};
        stmt.node = std::move(joined);
    });
}

class BorderFinder {
public:
    BorderFinder(Foreach& stage, const FoldedIndices& folded)
        : stage(stage), folded(folded), forms(indices_of(stage.axes), stage.body),
          written(written_variables(stage.body)) {
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && is_remainder(declaration->value) &&
                !written.contains(declaration->variable))
                definitions[declaration->variable] = declaration->value;
        });
    }

    /// Whether it found any.
    bool run() {
        std::map<Var, std::set<Border>> rules;
        visit_accesses(stage.body, [&](const Expr& access, bool) {
            if (!is_buffer(access->variable)) return;
            std::set<Border>& found = rules[access->variable];
            // Only an index that is known to be in range is sure to be what the rule would give.
            if (access->op != Op::Load || access->access != Access{} || written.contains(access->variable))
                return void(found.insert({Border::Clamp, Border::Wrap}));
            for (size_t k = 0; k < access->variable->dimensions.size(); k++)
                if (const FoldedIndex rule = rule_at(access, k); rule.at) found.insert(rule.border);
        });
        std::erase_if(rules, [&](const auto& entry) {
            return entry.second.size() != 1 || may_be_empty(*entry.first, stage.axes);
        });
        if (rules.empty()) return false;
        rewrite_exprs(stage.body, [&](const Expr& expr) {
            return rules.contains(expr->variable) ? with_rule(expr, *rules.at(expr->variable).begin()) : expr;
        });
        // A remainder would be kept for its fault, which an access in range rules out.
        const VarSet read = read_variables(stage.body);
        rewrite_stmts(stage.body, [&](Stmt stmt, Block& out) {
            const auto* declaration = stmt.as<Declare>();
            if (!declaration || !replaced.contains(declaration->variable) || read.contains(declaration->variable))
                out.push_back(std::move(stmt));
        });
        choose_values(stage.body);
        remove_dead_code(stage.body);
        return true;
    }

private:
    Foreach& stage;
    const FoldedIndices& folded;
    IndexForms forms;
    VarSet written, replaced;
    Substitution definitions;

    FoldedIndex rule_at(const Expr& access, size_t dimension) const {
        const Expr& size = access->variable->dimensions[dimension];
        Expr spelt = access->operands[dimension];
        if (const Var name = scalar_of(spelt); definitions.contains(name)) spelt = definitions.at(name);
        if (!is_remainder(spelt)) return folded.at(access, dimension);
        Expr at = spelt->operands[0];
        const auto form = forms.of(at);
        if (!form || !same(spelt->operands[1], size)) return {};
        // An index that goes round many times would always be outside.
        const auto is_followed = [&](const Axis& axis) {
            return form->terms.contains(axis.index) && runs_to(axis, size);
        };
        if (std::ranges::none_of(stage.axes, is_followed)) return {};
        const int64_t lap = constant_value(size).value_or(0);
        if (same(form->base, size) || (is_constant(form->base, 0) && lap > 0 && form->constant > lap / 2)) {
            at = index(form->constant - lap);
            for (const auto& [variable, factor] : form->terms) at = cast(Type::I64, load(variable)) * factor + at;
        }
        return {Border::Wrap, at};
    }

    Expr with_rule(const Expr& access, Border border) {
        ExprNode node = *access;
        node.access.border = border;
        for (size_t k = 0; k < access->variable->dimensions.size(); k++) {
            const FoldedIndex rule = rule_at(access, k);
            if (!rule.at) continue;
            if (const Var name = scalar_of(node.operands[k]); definitions.contains(name)) replaced.insert(name);
            node.operands[k] = rule.at;
            node.access.unproved |= 1U << k;
        }
        return make(std::move(node));
    }
};

} // namespace

void find_spelt_borders(Kernel& kernel) {
    const bool has_choices = has_chosen_index(kernel.body);
    const FoldedIndices folded = has_choices ? FoldedIndices(kernel) : FoldedIndices();
    bool found = false;
    for_each_stage(kernel.body, [&](Stmt& stmt) {
        Foreach& stage = *stmt.as<Foreach>();
        if (has_choices || contains_expr(stage.body, [](const Expr& expr) { return is_remainder(expr); }))
            found |= BorderFinder(stage, folded).run();
    });
    // A loop may have been no range only for the statements that folded its indices.
    if (found && has_choices) find_ranges(kernel);
}

} // namespace kgenc::ir
