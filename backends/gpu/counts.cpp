#include "backends/gpu/counts.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_truth(const Expr& value) { return value->op == Op::Cast && value->operands[0]->type == Type::Bool; }

bool only_counts(const Accumulator& each, Statements body) {
    const auto gives_more = [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>())
            return store->target->variable == each.term && !is_truth(store->value);
        const auto* declaration = stmt.as<Declare>();
        return declaration && declaration->variable == each.term && declaration->value && !is_truth(declaration->value);
    };
    const auto lends_term = [&](const Expr& expr) { return expr->op == Op::Reference && expr->variable == each.term; };
    return each.kind == Combine::Sum && each.total->type == Type::I32 && !contains_stmt(body, gives_more) &&
           !contains_expr(body, lends_term);
}

} // namespace

void count_under_conditions(Reduction& reduction) {
    for (const Accumulator& each : reduction.accumulators) {
        if (!only_counts(each, reduction.body)) continue;
        rewrite_exprs(reduction.combine, [&](const Expr& expr) {
            if (expr->op != Op::Add || expr->operands[1]->variable != each.term) return expr;
            return routine("count_if", Type::I32, Type::I32, {expr->operands[0], expr->operands[1]});
        });
    }
}

} // namespace kgenc::gpu
