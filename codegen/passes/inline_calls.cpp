#include "codegen/passes/inline_calls.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool is_simple(const Function& function, int64_t costliest) {
    const Statements body = function.body;
    const size_t last = !body.empty() && body.back().is<Return>() ? 1 : 0;
    return (last == 1 || function.result == Type::Void) && !contains<Return>(body.first(body.size() - last)) &&
           cost_of(body) <= costliest;
}

Expr expand(const Expr& expr, int64_t costliest, Block& out) {
    const bool lazy = short_circuits(expr->op);
    std::vector<Expr> operands = expr->operands;
    bool changed = false;
    for (size_t k = 0; k < (lazy ? 1 : operands.size()); k++) {
        // The value of a border is evaluated only outside the buffer.
        if (expr->op == Op::Load && k >= expr->variable->rank()) break;
        operands[k] = expand(operands[k], costliest, out);
        changed = changed || operands[k].get() != expr->operands[k].get();
    }
    if (expr->op != Op::Call || !is_simple(*expr->function, costliest))
        return changed ? with_operands(expr, std::move(operands)) : expr;

    Block body;
    Renaming renaming;
    for (size_t k = 0; k < operands.size(); k++) {
        const Var& parameter = expr->function->parameters[k];
        if (operands[k]->op == Op::Reference)
            renaming[parameter] = operands[k]->variable;
        else
            out.emplace_back(Declare{renaming[parameter] = local(parameter->name, parameter->type), operands[k]});
    }
    body = clone(expr->function->body, renaming);
    inline_calls(body, costliest);
    Expr result;
    if (!body.empty() && body.back().is<Return>()) {
        result = body.back().as<Return>()->value;
        body.pop_back();
    }
    append(out, std::move(body));
    return result;
}

} // namespace

void inline_calls(Block& block, int64_t costliest) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        if (axes_of(stmt).empty() && !stmt.is<While>())
            for (Expr* expr : expressions_of(stmt)) *expr = expand(*expr, costliest, out);
        if (!stmt.is<Evaluate>() || stmt.as<Evaluate>()->value) out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::ir
