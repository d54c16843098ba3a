#include "codegen/passes/spelt_borders.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool may_spell_border(const Expr& expr) {
    return expr->type == Type::I64 &&
           (expr->op == Op::Remainder || expr->op == Op::Modulo || expr->op == Op::Min || expr->op == Op::Max);
}

class BorderFinder {
public:
    explicit BorderFinder(Foreach& stage)
        : stage(stage), forms(indices_of(stage.axes), stage.body), written(written_variables(stage.body)) {
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && may_spell_border(declaration->value) &&
                !written.contains(declaration->variable))
                definitions[declaration->variable] = declaration->value;
        });
    }

    void run() {
        std::map<Var, std::set<Border>> rules;
        visit_accesses(stage.body, [&](const Expr& access, bool) {
            if (!is_buffer(access->variable)) return;
            std::set<Border>& found = rules[access->variable];
            // Only an index that is known to be in range is sure to be what the rule would give.
            if (access->op != Op::Load || access->access != Access{} || written.contains(access->variable))
                return void(found.insert({Border::Clamp, Border::Wrap}));
            for (size_t k = 0; k < access->variable->dimensions.size(); k++)
                if (const Rule rule = rule_at(access, k); rule.at) found.insert(rule.border);
        });
        std::erase_if(rules, [&](const auto& entry) {
            return entry.second.size() != 1 || may_be_empty(*entry.first, stage.axes);
        });
        rewrite_exprs(stage.body, [&](const Expr& expr) {
            return rules.contains(expr->variable) ? with_rule(expr, *rules.at(expr->variable).begin()) : expr;
        });
        const VarSet read = read_variables(stage.body);
        rewrite_stmts(stage.body, [&](Stmt stmt, Block& out) {
            const auto* declaration = stmt.as<Declare>();
            if (!declaration || !replaced.contains(declaration->variable) || read.contains(declaration->variable))
                out.push_back(std::move(stmt));
        });
    }

private:
    struct Rule {
        Border border = Border::None;
        Expr at; ///< null if the index spells none
    };

    Foreach& stage;
    IndexForms forms;
    VarSet written, replaced;
    Substitution definitions;

    bool has_value(const Expr& expr, const Expr& base, int64_t constant) const {
        const auto form = forms.of(expr);
        return form && form->terms.empty() && same(form->base, base) && form->constant == constant;
    }

    Expr unclamped(const Expr& at, const Expr& size) const {
        for (size_t side = 0; side < 2 && (at->op == Op::Min || at->op == Op::Max); side++) {
            const Expr& bound = at->operands[side];
            const bool is_last = has_value(bound, size, -1) || same(bound, size - 1);
            if (at->op == Op::Max ? is_constant(bound, 0) : is_last) return unclamped(at->operands[1 - side], size);
        }
        return at;
    }

    Rule rule_at(const Expr& access, size_t dimension) const {
        const Expr& size = access->variable->dimensions[dimension];
        Expr spelt = access->operands[dimension];
        if (const Var name = scalar_of(spelt); definitions.contains(name)) spelt = definitions.at(name);
        if (!may_spell_border(spelt)) return {};
        const bool wraps = is_division(spelt->op);
        Expr at = wraps ? spelt->operands[0] : unclamped(spelt, size);
        const auto form = forms.of(at);
        if (!form || (wraps && !same(spelt->operands[1], size))) return {};
        // An index that goes round many times would always be outside.
        const bool follows = std::ranges::any_of(stage.axes, [&](const Axis& axis) {
            return form->terms.contains(axis.index) && (!wraps || runs_to(axis, size));
        });
        if (!follows) return {};
        const int64_t lap = constant_value(size).value_or(0);
        if (wraps && (same(form->base, size) || (is_constant(form->base, 0) && lap > 0 && form->constant > lap / 2))) {
            at = index(form->constant - lap);
            for (const auto& [variable, factor] : form->terms) at = cast(Type::I64, load(variable)) * factor + at;
        }
        return {wraps ? Border::Wrap : Border::Clamp, at};
    }

    Expr with_rule(const Expr& access, Border border) {
        ExprNode node = *access;
        node.access.border = border;
        for (size_t k = 0; k < access->variable->dimensions.size(); k++) {
            const Rule rule = rule_at(access, k);
            if (!rule.at) continue;
            replaced.insert(scalar_of(node.operands[k]));
            node.operands[k] = rule.at;
            node.access.unproved |= 1U << k;
        }
        return make(std::move(node));
    }
};

} // namespace

void find_spelt_borders(Kernel& kernel) {
    for_each_stage(kernel.body, [](Stmt& stmt) {
        Foreach& stage = *stmt.as<Foreach>();
        if (contains_expr(stage.body, [](const Expr& expr) { return may_spell_border(expr); }))
            BorderFinder(stage).run();
    });
}

} // namespace kgenc::ir
