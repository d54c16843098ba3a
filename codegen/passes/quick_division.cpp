#include "codegen/passes/quick_division.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

namespace kgenc::ir {
namespace {

bool is_slow_division(const Expr& expr) { return expr->op == Op::Divide && expr->type == Type::F32 && !expr->precise; }

/// Of the operands that are sure to be evaluated.
Expr quickened(const Expr& expr, const Var& settled, const VarSet& varying, Block& out) {
    std::vector<Expr> operands = expr->operands;
    for (Expr& operand : std::span(operands).first(short_circuits(expr->op) ? 1 : operands.size()))
        operand = quickened(operand, settled, varying, out);
    if (!is_slow_division(expr)) return with_operands(expr, std::move(operands));
    const Expr dividend = named(out, "dividend", operands[0]);
    // With one divisor for all the points, it costs little more to let a dividend of zero through.
    const bool is_shared = !mentions(operands[1], varying);
    const Expr divisor = is_shared ? named(out, "divisor", operands[1]) : operands[1];
    Expr quotient =
        declare(out, "quotient",
                routine(is_shared ? "quick_share" : "quick_divide", Type::F32, Type::F32, {dividend, divisor}));
    Operands checked{load(settled), dividend, quotient};
    // An integer is never extreme.
    if (is_shared && operands[0]->op == Op::Cast && is_integer(operands[0]->operands[0]->type))
        checked[1] = checked[2] = number(Type::F32, 1);
    if (is_shared) checked.push_back(divisor);
    out.emplace_back(
        Store{load(settled), routine(is_shared ? "is_share_settled" : "is_settled", Type::F32, Type::Bool, checked)});
    return quotient;
}

} // namespace

bool has_slow_division(Statements block) {
    return contains_expr(block, [](const Expr& expr) { return is_slow_division(expr); });
}

Block with_quick_division(Block block, VarSet steps) {
    const Var settled = local("settled", Type::Bool);
    Block quick = block, out{Declare{settled, boolean(true)}};
    visit_stmts(quick, [&](const Stmt& stmt) {
        if (const auto* declaration = stmt.as<Declare>()) steps.insert(declaration->variable);
    });
    rewrite_stmts(quick, [&](Stmt stmt, Block& into) {
        for (Expr* root : expressions_of(stmt)) *root = quickened(*root, settled, steps, into);
        into.push_back(std::move(stmt));
    });
    append(out, clone(std::move(quick)));
    append_if(out, negation(load(settled)), std::move(block));
    return out;
}

} // namespace kgenc::ir
