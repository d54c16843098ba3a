#include "backends/gpu/driver_faults.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_choice(const Expr& expr) {
    return expr->op == Op::Min || expr->op == Op::Max || expr->op == Op::Select || expr->op == Op::Call;
}

Expr without_casts(const Expr& expr) { return expr->op == Op::Cast ? without_casts(expr->operands[0]) : expr; }

/// As in `v = max(v, x)`.
bool is_plain_total(const Expr& value, const Var& carried) {
    const auto is_it = [&](const Expr& operand) { return scalar_of(without_casts(operand)) == carried; };
    const auto uses_it = [&](const Expr& operand) { return mentions(operand, {carried}); };
    return (value->op == Op::Min || value->op == Op::Max) && std::ranges::any_of(value->operands, is_it) &&
           std::ranges::count_if(value->operands, uses_it) == 1;
}

bool is_chained(const Store& store, const For& loop) {
    const Var carried = scalar_of(store.target);
    if (!carried || !is_integer(carried->type) || bytes_of(carried->type) >= 4) return false;
    const Expr value = without_casts(store.value);
    const auto chooses_by_it = [&](const Expr& expr) { return is_choice(expr) && mentions(expr, {carried}); };
    return !is_plain_total(value, carried) && (is_choice(value) || contains_expr(loop.body, chooses_by_it)) &&
           !declared_variables(loop.body).contains(carried);
}

void cut_in(Block& block, const For* loop) {
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) cut_in(*inner, stmt.is<For>() ? stmt.as<For>() : loop);
        auto* store = stmt.as<Store>();
        if (loop && store && is_chained(*store, *loop)) store->value = cast(store->value->type, opaque(store->value));
    }
}

} // namespace

void cut_chains(Block& body) { cut_in(body, nullptr); }

} // namespace kgenc::gpu
