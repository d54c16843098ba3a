#include "codegen/analysis/certain.hpp"

#include "codegen/analysis/effects.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

void add_certain_accesses(const Expr& root, std::vector<Expr>& accesses) {
    find_certain(root, [&](const Expr& expr) {
        if (is_buffer(expr->variable) && expr->op == Op::Load) accesses.push_back(expr);
        if (expr->op != Op::Select || !touches_buffers(expr->operands[1]) || !touches_buffers(expr->operands[2]))
            return false;
        std::vector<Expr> then, otherwise;
        add_certain_accesses(expr->operands[1], then);
        add_certain_accesses(expr->operands[2], otherwise);
        std::ranges::copy_if(then, std::back_inserter(accesses), [&](const Expr& access) {
            return std::ranges::any_of(otherwise, [&](const Expr& other) { return same(access, other); });
        });
        return false;
    });
}

} // namespace

Expr find_certain(const Expr& expr, Callback<bool(const Expr&)> is_found) {
    if (is_found(expr)) return expr;
    const bool is_lazy = short_circuits(expr->op);
    for (const Expr& operand : std::span(expr->operands).first(is_lazy ? 1 : expr->operands.size()))
        if (Expr found = find_certain(operand, is_found)) return found;
    return {};
}

std::vector<Expr> certain_accesses(Statements body) {
    std::vector<Expr> accesses;
    for (const Stmt& stmt : body)
        for (const Expr* root : expressions_of(stmt)) add_certain_accesses(*root, accesses);
    return accesses;
}

} // namespace kgenc::ir
