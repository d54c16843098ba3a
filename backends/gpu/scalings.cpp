#include "backends/gpu/ptxas.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_small_power(const Expr& expr) {
    constexpr double powers[] = {0.125, 0.25, 0.5, 2, 4, 8};
    return expr->op == Op::Constant && std::ranges::count(powers, to_double(expr->value, Type::F32)) != 0;
}

bool may_be_product(const Expr& expr, const VarSet& products) {
    if (expr->op == Op::Load) return products.contains(expr->variable);
    return expr->op == Op::Multiply || expr->op == Op::Math || expr->op == Op::Call;
}

} // namespace

void separate_scalings(Block& body) {
    VarSet products;
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        for (Expr* root : expressions_of(stmt))
            *root = rewrite(*root, [&](const Expr& expr) {
                if (expr->type != Type::F32 || expr->precise || (expr->op != Op::Multiply && expr->op != Op::Divide))
                    return expr;
                const size_t side = expr->op == Op::Multiply && is_small_power(expr->operands[0]) ? 0 : 1;
                const Expr &factor = expr->operands[side], &value = expr->operands[1 - side];
                if (!is_small_power(factor) || !may_be_product(value, products)) return expr;
                return routine("scale", Type::F32, Type::F32, {value, binary(expr->op, number(Type::F32, 1), factor)});
            });
        const auto* declaration = stmt.as<Declare>();
        const auto* store = stmt.as<Store>();
        if (declaration && declaration->value && may_be_product(declaration->value, products))
            products.insert(declaration->variable);
        if (store && store->target->variable->storage == Storage::Local && may_be_product(store->value, products))
            products.insert(store->target->variable);
        out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::gpu
