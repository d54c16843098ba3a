#include "codegen/passes/hoist.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr size_t most_factors = 8;

class Hoister {
public:
    Hoister(const Stmt& loop, const VarSet& unstable, Block& before)
        : assigned(written_variables(only(loop))), changing(declared_variables(only(loop))), before(before) {
        assigned.insert(unstable.begin(), unstable.end());
        changing.insert(assigned.begin(), assigned.end());
    }

    void run(Block& body) {
        Block kept;
        for (Stmt& stmt : body) {
            auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && !assigned.contains(declaration->variable)) {
                if (is_steady(declaration->value)) {
                    changing.erase(declaration->variable);
                    before.push_back(std::move(stmt));
                    continue;
                }
                if (!mentions(declaration->value, assigned) && !can_fault(declaration->value))
                    definitions[declaration->variable] = declaration->value;
            }
            if (declaration || stmt.is<Store>() || stmt.is<If>())
                for (Expr* expr : expressions_of(stmt)) *expr = extract(*expr);
            kept.push_back(std::move(stmt));
        }
        body = std::move(kept);
    }

private:
    VarSet assigned, changing;
    Block& before;
    Substitution definitions;
    std::vector<std::pair<Expr, Expr>> hoisted;

    bool is_steady(const Expr& expr) const { return !mentions(expr, changing) && !can_fault(expr); }

    void add_factors(const Expr& expr, std::vector<Expr>& factors) const {
        const auto found = definitions.find(scalar_of(expr));
        const Expr& value = found == definitions.end() ? expr : found->second;
        if (value->op != Op::Multiply || is_steady(value) || factors.size() > most_factors)
            return factors.push_back(expr);
        for (const Expr& operand : value->operands) add_factors(operand, factors);
    }

    /// Integers wrap, so the order of their factors does not matter.
    Expr regroup(const Expr& product) const {
        std::vector<Expr> factors;
        add_factors(product, factors);
        Expr varying = number(product->type, 1), steady = varying;
        int moved = 0;
        for (const Expr& factor : factors) {
            Expr& group = is_steady(factor) ? steady : varying;
            group = binary(Op::Multiply, group, factor);
            moved += &group == &steady ? 1 : 0;
        }
        return moved < 2 ? product : binary(Op::Multiply, varying, steady);
    }

    Expr name(const Expr& value) {
        // A narrow variable shows its range.
        if (value->op == Op::Cast && is_integer(value->type) && is_integer(value->operands[0]->type))
            return cast(value->type, extract(value->operands[0]));
        for (const auto& [original, variable] : hoisted)
            if (same(original, value)) return variable;
        std::string stem = "steady";
        contains(value, [&](const Expr& part) { return part->variable && (stem = part->variable->name, true); });
        return hoisted.emplace_back(value, declare(before, stem + "_once", value)).second;
    }

    Expr extract(Expr expr) {
        if (expr->op == Op::Constant || expr->op == Op::Reference || scalar_of(expr)) return expr;
        // The target's compiler does well enough with indices.
        if (is_steady(expr)) return expr->type == Type::I64 && !touches_buffers(expr) ? expr : name(expr);
        if (expr->op == Op::Multiply && is_integer(expr->type) && expr->type != Type::I64) expr = regroup(expr);
        const bool lazy = short_circuits(expr->op);
        std::vector<Expr> operands = expr->operands;
        for (size_t k = 0; k < (lazy ? 1 : operands.size()); k++) operands[k] = extract(operands[k]);
        return with_operands(expr, std::move(operands));
    }
};

} // namespace

void hoist_from_points(Block& block, const VarSet& points, const VarSet& unstable) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        if (auto* loop = stmt.as<For>(); loop && points.contains(loop->axis.index))
            Hoister(stmt, unstable, out).run(loop->body);
        out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::ir
