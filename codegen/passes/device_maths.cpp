#include "codegen/passes/device_maths.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"
#include "parser/text.hpp"

namespace kgenc::ir {
namespace {

bool is_math(const Expr& expr, std::string_view name) { return expr->op == Op::Math && expr->text == name; }

/// Visits what is evaluated whenever the expression is.
void visit_certain(const Expr& expr, Callback<void(const Expr&)> visitor) {
    const bool is_lazy = short_circuits(expr->op);
    for (size_t k = 0; k < (is_lazy ? 1 : expr->operands.size()); k++) visit_certain(expr->operands[k], visitor);
    visitor(expr);
}

/// An angle of the first statement whose sine and cosine are both needed, and which stays as it is throughout.
Expr find_angle(Statements block) {
    Expr found;
    if (block[0].is<While>()) return found;
    for (const Expr* root : expressions_of(block[0]))
        visit_certain(*root, [&](const Expr& expr) {
            if (found || !(is_math(expr, "sin") || is_math(expr, "cos"))) return;
            const Expr& angle = expr->operands[0];
            const VarSet changed = changed_variables(block);
            const bool is_steady = !mentions(angle, changed) && !can_fault(angle) &&
                                   (!touches_buffers(angle) || buffers_among(changed).empty());
            const bool has_twin = contains_expr(block, [&](const Expr& other) {
                return is_math(other, expr->text == "sin" ? "cos" : "sin") && same(other->operands[0], angle);
            });
            if (is_steady && has_twin) found = angle;
        });
    return found;
}

} // namespace

void pair_sines(Block& block) {
    bool has_sine = false;
    visit_exprs(block, Op::Math, [&](const Expr& expr) { has_sine = has_sine || expr->text == "sin"; });
    if (!has_sine) return;
    for (size_t k = 0; k < block.size(); k++) {
        const Expr angle = find_angle(Statements(block).subspan(k));
        if (!angle) {
            for (Block* inner : blocks_of(block[k])) pair_sines(*inner);
            continue;
        }
        const Var sine = local("sine", angle->type), cosine = local("cosine", angle->type);
        Block rest(block.begin() + static_cast<ptrdiff_t>(k), block.end());
        rewrite_exprs(rest, [&](const Expr& expr) {
            const bool matches = (is_math(expr, "sin") || is_math(expr, "cos")) && same(expr->operands[0], angle);
            return matches ? load(expr->text == "sin" ? sine : cosine) : expr;
        });
        block.erase(block.begin() + static_cast<ptrdiff_t>(k), block.end());
        for (const Var& result : {sine, cosine}) block.emplace_back(Declare{.variable = result, .zeroed = false});
        block.emplace_back(
            Evaluate{routine("sincos", angle->type, Type::Void,
                             {angle, unary(Op::Address, load(sine)), unary(Op::Address, load(cosine))})});
        append(block, std::move(rest));
    }
}

void approximate_maths(Block& block) {
    rewrite_exprs(block, [](const Expr& expr) {
        const auto is_routine = [&](std::string_view name) { return expr->op == Op::Intrinsic && expr->text == name; };
        if (is_routine("is_settled_f32")) return expr->operands[0];
        if (expr->type != Type::F32 || expr->precise) return expr;
        if (expr->op == Op::Divide || is_routine("quick_divide_f32"))
            return routine("fast_divide", Type::F32, Type::F32, expr->operands);
        const bool has_routine = is_math(expr, "exp") || is_math(expr, "log") || is_math(expr, "log2");
        return has_routine ? routine(concatenate({"fast_", expr->text}), Type::F32, Type::F32, expr->operands) : expr;
    });
}

} // namespace kgenc::ir
