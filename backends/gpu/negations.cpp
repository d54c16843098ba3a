#include "backends/gpu/negations.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

bool can_change_sign(const Expr& expr) {
    constexpr Op ops[] = {Op::Negate, Op::Complement, Op::Subtract, Op::Multiply, Op::Divide};
    return expr->op == Op::Call || (is_integer(expr->type) && std::ranges::count(ops, expr->op) != 0);
}

/// What a target's compiler may make of values, once it has unrolled loops, read tables and done its algebra.
class Suspects {
public:
    Suspects(Statements body, std::span<const Var> parameters) : negations(parameters.begin(), parameters.end()) {
        visit_exprs(body, [&](const Expr& expr) {
            if (expr->op == Op::Reference && expr->variable->storage == Storage::Local)
                negations.insert(expr->variable);
        });
        for (size_t count = SIZE_MAX; count != negations.size() + minus_ones.size();) {
            count = negations.size() + minus_ones.size();
            visit_stmts(body, [&](const Stmt& stmt) {
                if (const auto* declaration = stmt.as<Declare>()) give(declaration->variable, declaration->value);
                if (const auto* store = stmt.as<Store>()) give(store->target->variable, store->value);
                for (const Axis& axis : axes_of(stmt)) give(axis.index, axis.begin);
            });
        }
    }

    bool may_be_negation(const Expr& expr) const {
        if (!is_integer(expr->type)) return false;
        const std::vector<Expr>& operands = expr->operands;
        const auto is_skew = [](const Expr& part) { return part->op == Op::Misalignment; };
        switch (expr->op) {
        case Op::Negate:
        case Op::Complement: return true;
        case Op::Call:
            if (contains_expr(expr->function->body, [](const Expr& part) { return can_change_sign(part); }))
                return true;
            break;
        case Op::Load: return negations.contains(expr->variable);
        case Op::Min:
        case Op::Max:
        case Op::Abs: return false;
        case Op::Subtract:
            // A tile's skew meets only clamps, in which a minimum and a maximum take turns.
            if (!constant_value(operands[1]) && !contains(operands[1], is_skew)) return true;
            break;
        case Op::Multiply:
        case Op::Divide:
            if (may_be_minus_one(operands[0]) || may_be_minus_one(operands[1])) return true;
            break;
        default: break;
        }
        return std::ranges::any_of(operands, [&](const Expr& operand) { return may_be_negation(operand); });
    }

private:
    VarSet negations, minus_ones;

    bool may_be_minus_one(const Expr& expr) const {
        if (const auto value = constant_value(expr)) return *value < 0 || *value == UINT32_MAX;
        if (expr->op == Op::Load)
            return expr->variable->storage == Storage::Table || minus_ones.contains(expr->variable);
        if (expr->op == Op::BitAnd) return may_be_minus_one(expr->operands[0]) && may_be_minus_one(expr->operands[1]);
        return expr->op == Op::Subtract ||
               std::ranges::any_of(expr->operands, [&](const Expr& operand) { return may_be_minus_one(operand); });
    }

    void give(const Var& variable, const Expr& value) {
        if (!value || variable->storage != Storage::Local || !is_integer(variable->type)) return;
        if (may_be_negation(value)) negations.insert(variable);
        if (may_be_minus_one(value)) minus_ones.insert(variable);
    }
};

/// A target's compiler makes minima of comparisons too.
bool orders_signed_words(const Expr& expr) {
    const bool orders =
        expr->op == Op::Min || expr->op == Op::Max || (expr->op >= Op::Less && expr->op <= Op::GreaterEqual);
    return orders && is_signed(expr->operands[0]->type) && expr->operands[0]->type != Type::I64;
}

} // namespace

void hide_negations(Block& body, std::span<const Var> parameters) {
    const Suspects suspects(body, parameters);
    rewrite_exprs(body, [&](const Expr& expr) {
        if (!orders_signed_words(expr)) return expr;
        std::vector<Expr> operands = expr->operands;
        for (Expr& operand : operands)
            if (suspects.may_be_negation(operand))
                operand = cast(operand->type, routine("opaque", Type::I32, Type::I32, {cast(Type::I32, operand)}));
        return with_operands(expr, std::move(operands));
    });
}

} // namespace kgenc::gpu
