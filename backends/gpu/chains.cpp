#include "backends/gpu/driver_faults.hpp"

#include "codegen/ir/build.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_choice(const Expr& expr) {
    if (expr->op == Op::Cast) return is_choice(expr->operands[0]);
    return expr->op == Op::Min || expr->op == Op::Max || expr->op == Op::Select || expr->op == Op::Call;
}

void cut_in(Block& block, const For* loop) {
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) cut_in(*inner, loop || !stmt.is<For>() ? loop : stmt.as<For>());
        auto* store = stmt.as<Store>();
        const Var carried = loop && store ? scalar_of(store->target) : Var();
        if (carried && is_integer(carried->type) && bytes_of(carried->type) < 4 && !is_choice(store->value) &&
            contains_expr(loop->body, [&](const Expr& expr) {
                return expr->op != Op::Cast && is_choice(expr) && mentions(expr, {carried});
            }))
            store->value = cast(carried->type, opaque(store->value));
    }
}

} // namespace

void cut_chains(Block& body) { cut_in(body, nullptr); }

} // namespace kgenc::gpu
