#include "codegen/passes/speculate.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool needs_branch(const Expr& expr) { return expr->op == Op::Math || expr->op == Op::Divide; }

bool is_cheap_and_harmless(const Expr& side, const VarSet& steps) {
    constexpr std::string_view cheap[] = {"exp", "exp2", "log", "log2", "rsqrt", "tanh"};
    const auto is_other = [&](const Expr& part) { return part->variable && !steps.contains(part->variable); };
    return !can_fault(side) && !touches_buffers(side) && !contains(side, [&](const Expr& part) {
        if (part->op == Op::Load)
            return std::ranges::any_of(part->operands, [&](const Expr& at) { return contains(at, is_other); });
        if (part->op == Op::Math) return part->type != Type::F32 || std::ranges::count(cheap, part->text) == 0;
        return part->op == Op::Call ||
               (is_division(part->op) && part->type != Type::F32 && !constant_value(part->operands[1]));
    });
}

Expr speculated(const Expr& expr, const VarSet& steps, Block& out) {
    if (!expr->ops.has_any(Op::Select) || expr->contents.call) return expr;
    const bool is_choice = expr->op == Op::Select && is_float(expr->type);
    Operands operands = expr->operands;
    for (size_t k = 0; k < operands.size(); k++) {
        Expr& side = operands[k];
        if (k == 0 || !short_circuits(expr->op))
            side = speculated(side, steps, out);
        else if (is_choice &&
                 contains(side, [](const Expr& part) { return is_float(part->type) && needs_branch(part); }) &&
                 is_cheap_and_harmless(side, steps))
            side = declare(out, "either", speculated(side, steps, out));
    }
    return with_operands(expr, std::move(operands));
}

} // namespace

void speculate_choices(Block& body, const VarSet& steps) {
    if (!contains_op(body, Op::Select)) return;
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        if (auto* store = stmt.as<Store>()) store->value = speculated(store->value, steps, out);
        if (auto* declaration = stmt.as<Declare>(); declaration && declaration->value)
            declaration->value = speculated(declaration->value, steps, out);
        out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::ir
