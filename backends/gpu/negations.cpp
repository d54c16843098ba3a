#include "backends/gpu/driver_faults.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/ir/id_map.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

bool can_change_sign(const Expr& expr) {
    constexpr Op ops[] = {Op::Negate, Op::Abs, Op::Complement, Op::Subtract, Op::Multiply, Op::Divide};
    return expr->op == Op::Call || (is_integer(expr->type) && std::ranges::count(ops, expr->op) != 0);
}

/// What a target's compiler may make of values, once it has unrolled loops, read tables and done its algebra.
class Suspects {
public:
    Suspects(Statements body, std::span<const Var> parameters) {
        for (const Var& parameter : parameters)
            if (bytes_of(parameter->type) > 4) negations.insert(parameter);
        for (size_t count = SIZE_MAX; count != negations.size() + minus_ones.size();) {
            count = negations.size() + minus_ones.size();
            visit_stmts(body, [&](const Stmt& stmt) {
                if (const auto* declaration = stmt.as<Declare>()) give(declaration->variable, declaration->value);
                if (const auto* store = stmt.as<Store>()) give(store->target->variable, store->value);
                for (const Axis& axis : axes_of(stmt)) give(axis.index, axis.begin);
                if (const auto* loop = stmt.as<For>(); loop && loop->unroll) unrolled.insert(loop->axis.index);
            });
        }
    }

    bool may_be_negation(const Expr& expr) const {
        if (!is_integer(expr->type)) return false;
        const Operands& operands = expr->operands;
        const auto is_skew = [](const Expr& part) { return part->op == Op::Misalignment; };
        switch (expr->op) {
        case Op::Negate:
        case Op::Abs:
        case Op::Complement: return true;
        case Op::Call:
            if (contains_expr(expr->function->body, [](const Expr& part) { return can_change_sign(part); }))
                return true;
            break;
        case Op::Load: return negations.contains(expr->variable);
        case Op::Min:
        case Op::Max: return false;
        case Op::Subtract:
            // A tile's skew meets only clamps, in which a minimum and a maximum take turns.
            if (!becomes_constant(operands[1]) && !contains(operands[1], is_skew)) return true;
            break;
        case Op::Multiply:
        case Op::Divide:
            for (const size_t side : {0, 1})
                if (may_be_minus_one(operands[side]) && !constant_value(operands[1 - side])) return true;
            break;
        default: break;
        }
        return std::ranges::any_of(operands, [&](const Expr& operand) { return may_be_negation(operand); });
    }

private:
    IdSet negations, minus_ones, unrolled;

    bool becomes_constant(const Expr& expr) const {
        return !contains(expr, [&](const Expr& part) {
            return part->variable ? !unrolled.contains(part->variable) : part->op != Op::Constant && !part->exact;
        });
    }

    bool may_be_minus_one(const Expr& expr) const {
        if (const auto value = constant_value(expr)) return *value < 0 || *value == UINT32_MAX;
        if (expr->op == Op::Load)
            return expr->variable->storage == Storage::Table || minus_ones.contains(expr->variable);
        if (expr->op == Op::BitAnd) return may_be_minus_one(expr->operands[0]) && may_be_minus_one(expr->operands[1]);
        return expr->op == Op::Subtract ||
               std::ranges::any_of(expr->operands, [&](const Expr& operand) { return may_be_minus_one(operand); });
    }

    void give(const Var& variable, const Expr& value) {
        if (!value || variable->storage != Storage::Local || !is_integer(variable->type)) return;
        if (may_be_negation(value)) negations.insert(variable);
        if (may_be_minus_one(value)) minus_ones.insert(variable);
    }
};

/// A target's compiler makes minima of comparisons too.
bool orders_signed_words(const Expr& expr) {
    const bool orders =
        expr->op == Op::Min || expr->op == Op::Max || (expr->op >= Op::Less && expr->op <= Op::GreaterEqual);
    return orders && is_signed(expr->operands[0]->type) && expr->operands[0]->type != Type::I64;
}

/// A target's compiler makes a shift of a floored quotient too.
bool shifts_down(const Expr& expr) {
    return (expr->op == Op::ShiftRight || expr->op == Op::RoundShift || expr->op == Op::FloorDivide) &&
           is_signed(expr->type) && expr->type != Type::I64;
}

bool makes_short(const Expr& expr) {
    return (expr->op == Op::Cast || expr->op == Op::Bitcast) && expr->type == Type::I16;
}

bool calls_affected(const Expr& expr) {
    return expr->op == Op::Call && contains_expr(expr->function->body, [](const Expr& part) {
               return orders_signed_words(part) || shifts_down(part) || makes_short(part) || part->op == Op::Call;
           });
}

} // namespace

Expr opaque(const Expr& value) { return routine("opaque", Type::I32, Type::I32, {cast(Type::I32, value)}); }

// A function takes its words to be no negations, and leaves none in those that it writes.
void hide_negations(Block& body, std::span<const Var> parameters) {
    const Suspects suspects(body, parameters);
    const auto hide = [&](Expr& value) {
        if (value && value->op != Op::Reference && bytes_of(value->type) <= 4 && suspects.may_be_negation(value))
            value = cast(value->type, opaque(value));
    };
    VarSet passed_on;
    for (const Var& parameter : parameters)
        if (parameter->direction != Direction::In) passed_on.insert(parameter);
    constexpr OpSet affected = OpSet::between(Op::Less, Op::Max) |
                               OpSet{Op::Cast, Op::Bitcast, Op::Call, Op::ShiftRight, Op::RoundShift, Op::FloorDivide};
    rewrite_exprs(body, affected, [&](const Expr& expr) {
        if (makes_short(expr) && suspects.may_be_negation(expr->operands[0]))
            return cast(Type::I16, opaque(expr->operands[0]));
        if (!orders_signed_words(expr) && !shifts_down(expr) && !calls_affected(expr)) return expr;
        Operands operands = expr->operands;
        for (Expr& operand : std::span(operands).first(shifts_down(expr) ? 1 : operands.size())) {
            hide(operand);
            if (operand->op == Op::Reference) passed_on.insert(operand->variable);
        }
        return with_operands(expr, std::move(operands));
    });
    if (passed_on.empty()) return;
    edit_stmts(body, [&](Stmt& stmt) {
        auto* declaration = stmt.as<Declare>();
        auto* store = stmt.as<Store>();
        if (declaration && passed_on.contains(declaration->variable)) hide(declaration->value);
        if (store && passed_on.contains(store->target->variable)) hide(store->value);
    });
}

} // namespace kgenc::gpu
