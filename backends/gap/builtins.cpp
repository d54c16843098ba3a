#include "backends/gap/builtins.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"
#include "parser/text.hpp"

#include <bit>

namespace kgenc::gap {

using namespace ir;

namespace {

/// Each takes a register for the whole kernel.
constexpr size_t most_constants = 6;

Expr builtin_for(const Expr& expr) {
    const Operands& in = expr->operands;
    if (expr->op == Op::Math && (expr->text == "fma" || expr->text == "lgamma"))
        return routine(expr->text, expr->type, expr->type, in);
    if (expr->op == Op::Saturate && bytes_of(expr->type) < 4 && is_integer(in[0]->type) &&
        range_of(in[0]->type).fits(Type::I32))
        return cast(expr->type, routine("clip", expr->type, Type::I32, {cast(Type::I32, in[0])}));
    if (expr->op != Op::ShiftRight || expr->type != Type::I32 || !expr->exact) return expr;
    const int64_t count = constant_value(in[1]).value_or(0);
    if (count > 0 && in[0]->op == Op::Add && in[0]->exact && is_constant(in[0]->operands[1], int64_t{1} << (count - 1)))
        return intrinsic("roundnorm", Type::I32, {in[0]->operands[0], in[1]});
    return expr;
}

Expr hidden(const Expr& value) { return intrinsic("in_register", Type::I32, {value}); }

class FactorHider {
public:
    Block constants;
    VarSet factors;

    /// Products of indices are left alone, since they become pointers.
    Expr hide(const Expr& expr, const VarSet& data) {
        if (expr->op == Op::Load || takes_place(expr->op) || expr->operands.empty()) return expr;
        std::vector<Expr> operands;
        for (const Expr& operand : expr->operands) operands.push_back(hide(operand, data));
        for (size_t k = 0; k < 2 && expr->op == Op::Multiply && expr->type == Type::I32; k++) {
            if (!mentions(operands[1 - k], data)) continue;
            if (const Var variable = scalar_of(operands[k]); variable && !data.contains(variable))
                factors.insert(variable);
            if (const auto value = constant_value(operands[k])) operands[k] = register_for(*value, operands[k]);
        }
        return with_operands(expr, std::move(operands));
    }

private:
    std::map<int64_t, Expr> registers;

    Expr register_for(int64_t value, const Expr& literal) {
        if (std::has_single_bit(static_cast<uint64_t>(std::abs(value)))) return literal;
        if (!registers.contains(value) && registers.size() < most_constants)
            registers[value] = declare(constants, fmt::format("times_{}{}", value < 0 ? "minus_" : "", std::abs(value)),
                                       hidden(literal));
        return registers.contains(value) ? registers[value] : literal;
    }
};

/// The buffers that a loop's body reads, and the locals that come from them.
VarSet data_of(Statements body) {
    VarSet data = buffers_among(free_variables(body));
    data.merge(written_variables(body));
    visit_stmts(body, [&](const Stmt& stmt) {
        if (const auto* declaration = stmt.as<Declare>();
            declaration && declaration->value && mentions(declaration->value, data))
            data.insert(declaration->variable);
    });
    return data;
}

} // namespace

void use_builtins(Block& block) {
    rewrite_exprs(block, [](const Expr& expr) { return builtin_for(expr); });
}

void hide_factors(Block& block) {
    FactorHider hider;
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        if (auto* loop = stmt.as<For>(); loop && !contains<For>(loop->body)) {
            const VarSet data = data_of(loop->body);
            for (Stmt& inner : loop->body)
                for (Expr* expr : expressions_of(inner)) *expr = hider.hide(*expr, data);
        }
        out.push_back(std::move(stmt));
    });
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        auto* declaration = stmt.as<Declare>();
        if (declaration && hider.factors.contains(declaration->variable) && declaration->value &&
            declaration->value->op == Op::Multiply)
            declaration->value = hidden(declaration->value);
        out.push_back(std::move(stmt));
    });
    block.insert(block.begin(), hider.constants.begin(), hider.constants.end());
}

} // namespace kgenc::gap
