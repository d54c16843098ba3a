#include "backends/gpu/driver_faults.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_small_power(const Expr& expr) {
    constexpr double powers[] = {0.125, 0.25, 0.5, 2, 4, 8};
    return expr->op == Op::Constant && std::ranges::count(powers, to_double(expr->value, Type::F32)) != 0;
}

bool is_product(const Expr& expr) { return expr->op == Op::Multiply || expr->op == Op::Math || expr->op == Op::Call; }

bool is_exponential(const Expr& expr) {
    constexpr std::string_view names[] = {"exp",  "exp2", "exp10",  "expm1", "sinh",
                                          "cosh", "pow",  "tgamma", "ldexp", "hypot"};
    return expr->op == Op::Math && std::ranges::count(names, expr->text) != 0;
}

/// Values of one kind, and the locals that have been given one.
struct Values {
    bool (*is_one)(const Expr&);
    VarSet holders = {};

    bool may_include(const Expr& expr) const {
        if (expr->op == Op::Negate) return may_include(expr->operands[0]);
        return expr->op == Op::Load ? holders.contains(expr->variable) : is_one(expr);
    }

    void follow(const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        const auto* store = stmt.as<Store>();
        if (declaration && declaration->value && may_include(declaration->value)) holders.insert(declaration->variable);
        if (store && store->target->variable->storage == Storage::Local && may_include(store->value))
            holders.insert(store->target->variable);
    }
};

Expr separate_scaling(const Expr& expr, const Values& products) {
    if (expr->type != Type::F32 || (expr->op != Op::Multiply && expr->op != Op::Divide)) return expr;
    const size_t side = expr->op == Op::Multiply && is_small_power(expr->operands[0]) ? 0 : 1;
    const Expr &factor = expr->operands[side], &value = expr->operands[1 - side];
    if (!is_small_power(factor) || !products.may_include(value)) return expr;
    return routine("scale", Type::F32, Type::F32, {value, binary(expr->op, number(Type::F32, 1), factor)});
}

Expr separate_sum(const Expr& sum, const Values& exponentials) {
    const auto is_modest = [](const Expr& term) {
        return term->op == Op::Constant && std::abs(to_double(term->value, term->type)) < 1e30;
    };
    const auto is_large = [&](const Expr& term) { return exponentials.may_include(term); };
    if (std::ranges::any_of(sum->operands, is_modest) || std::ranges::none_of(sum->operands, is_large)) return sum;
    ExprNode node = *sum;
    node.precise = true;
    return Expr(std::move(node));
}

} // namespace

void separate_scalings(Block& body) {
    Values products{is_product}, exponentials{is_exponential};
    edit_stmts(body, [&](Stmt& stmt) {
        for (Expr* root : expressions_of(stmt))
            *root = rewrite(*root, OpSet::between(Op::Add, Op::Divide), [&](const Expr& expr) {
                if (!is_float(expr->type) || expr->precise) return expr;
                const bool is_sum = expr->op == Op::Add || expr->op == Op::Subtract;
                return is_sum ? separate_sum(expr, exponentials) : separate_scaling(expr, products);
            });
        products.follow(stmt);
        exponentials.follow(stmt);
    });
}

} // namespace kgenc::gpu
