#include "codegen/passes/quick_division.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

namespace kgenc::ir {
namespace {

bool is_slow_division(const Expr& expr) { return expr->op == Op::Divide && expr->type == Type::F32 && !expr->precise; }

/// Of the operands that are sure to be evaluated.
Expr quickened(const Expr& expr, const Var& settled, Block& out) {
    std::vector<Expr> operands = expr->operands;
    for (Expr& operand : std::span(operands).first(short_circuits(expr->op) ? 1 : operands.size()))
        operand = quickened(operand, settled, out);
    if (!is_slow_division(expr)) return with_operands(expr, std::move(operands));
    const Expr dividend = named(out, "dividend", operands[0]);
    Expr quotient = declare(out, "quotient", routine("quick_divide", Type::F32, Type::F32, {dividend, operands[1]}));
    out.emplace_back(
        Store{load(settled), routine("is_settled", Type::F32, Type::Bool, {load(settled), dividend, quotient})});
    return quotient;
}

} // namespace

bool has_slow_division(Statements block) {
    return contains_expr(block, [](const Expr& expr) { return is_slow_division(expr); });
}

Block with_quick_division(Block block) {
    const Var settled = local("settled", Type::Bool);
    Block quick = clone(block), out{Declare{settled, boolean(true)}};
    rewrite_stmts(quick, [&](Stmt stmt, Block& into) {
        for (Expr* root : expressions_of(stmt)) *root = quickened(*root, settled, into);
        into.push_back(std::move(stmt));
    });
    append(out, std::move(quick));
    append_if(out, negation(load(settled)), std::move(block));
    return out;
}

} // namespace kgenc::ir
