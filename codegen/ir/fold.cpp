// `make`, with the simplifications that hold for every value.
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool is_literal(const Expr& expr) { return expr->op == Op::Constant; }

/// An operand that can fault must be evaluated even where its value does not matter. Once legalised, a check shows
/// only as a reference to the fault word.
bool is_droppable(const Expr& expr) { return !expr->contents.fault && !expr->ops.has_any({Op::Call, Op::Reference}); }

Expr fold_table(const ExprNode& node) {
    const Variable& table = *node.variable;
    int64_t offset = 0;
    for (size_t k = 0; k < table.extents.size(); k++) {
        const auto at = constant_value(node.operands[k]);
        if (!at || *at < 0 || *at >= table.extents[k]) return {};
        offset = offset * table.extents[k] + *at;
    }
    return constant(node.type, table.values[static_cast<size_t>(offset)]);
}

Expr fold_constants(const ExprNode& node) {
    const bool arithmetic =
        (node.op >= Op::Math && node.op <= Op::Saturate) || (node.op >= Op::Negate && node.op <= Op::IsFinite);
    if (!arithmetic || !std::all_of(node.operands.begin(), node.operands.end(), is_literal)) return {};
    if (is_division(node.op) && is_integer(node.type) && is_constant(node.operands[1], 0)) return {};
    Scalar values[3];
    for (size_t k = 0; k < node.operands.size(); k++) values[k] = node.operands[k]->value;
    const Operation operation = find_operation(node.op, node.type, node.operands[0]->type, node.text);
    return constant(node.type, operation(values[0], values[1], values[2]));
}

bool keeps_every_value(Type from, Type to) {
    if (from == Type::Bool) return is_integer(to);
    return is_integer(from) && is_integer(to) && bytes_of(to) > bytes_of(from) && (is_signed(to) || is_unsigned(from));
}

Expr fold_cast(const ExprNode& node) {
    const Expr& value = node.operands[0];
    if (value->type == node.type) return value;
    if (value->op == Op::Cast && keeps_every_value(value->operands[0]->type, value->type))
        return cast(node.type, value->operands[0]);
    return {};
}

/// The constant that an exact sum or difference ends with.
std::optional<int64_t> trailing_constant(const ExprNode& node) {
    if (!node.exact || !is_signed(node.type) || (node.op != Op::Add && node.op != Op::Subtract)) return {};
    const auto value = constant_value(node.operands[1]);
    constexpr int64_t small = 1 << 30;
    if (!value || *value <= -small || *value >= small) return {};
    return node.op == Op::Add ? *value : -*value;
}

Expr fold_sum(const ExprNode& node) {
    const Expr &left = node.operands[0], &right = node.operands[1];
    if (is_constant(right, 0)) return left;
    if (node.op == Op::Add && is_constant(left, 0)) return right;
    if (node.op == Op::Subtract && scalar_of(left) && same(left, right)) return number(node.type, 0);
    const auto outer = trailing_constant(node);
    if (!outer) return {};
    if (const auto inner = trailing_constant(*left)) return left->operands[0] + (*inner + *outer);
    if (node.op == Op::Add && *outer < 0) return left - -*outer;
    return {};
}

Expr fold_integer(const ExprNode& node) {
    if (node.operands.size() != 2) return {};
    const Expr &left = node.operands[0], &right = node.operands[1];
    switch (node.op) {
    case Op::Add:
    case Op::Subtract: return fold_sum(node);
    case Op::Multiply:
        if (is_constant(right, 1) || (node.exact && is_constant(left, 0) && is_droppable(right))) return left;
        if (is_constant(left, 1) || (node.exact && is_constant(right, 0) && is_droppable(left))) return right;
        return {};
    case Op::Divide:
    case Op::FloorDivide: return is_constant(right, 1) ? left : Expr();
    case Op::Remainder:
        return node.exact && is_constant(right, 1) && is_droppable(left) ? number(node.type, 0) : Expr();
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::RoundShift: return is_constant(right, 0) ? left : Expr();
    case Op::Min:
    case Op::Max: return same(left, right) ? left : Expr();
    default: return {};
    }
}

Expr fold_logic(const ExprNode& node) {
    const int64_t neutral = node.op == Op::And ? 1 : 0;
    const Expr &left = node.operands[0], &right = node.operands[1];
    if (is_literal(left)) return is_constant(left, neutral) ? right : left;
    return is_constant(right, neutral) ? left : Expr();
}

Expr fold(const ExprNode& node) {
    if (Expr value = fold_constants(node)) return value;
    switch (node.op) {
    case Op::Load: return node.variable->storage == Storage::Table ? fold_table(node) : Expr();
    case Op::Cast: return fold_cast(node);
    case Op::Bitcast: return node.operands[0]->type == node.type ? node.operands[0] : Expr();
    case Op::Select:
        return is_literal(node.operands[0]) ? node.operands[is_constant(node.operands[0], 0) ? 2 : 1] : Expr();
    case Op::Check: return is_constant(node.operands[0], 1) ? node.operands[0] : Expr();
    case Op::Not: return node.operands[0]->op == Op::Not ? node.operands[0]->operands[0] : Expr();
    case Op::And:
    case Op::Or: return fold_logic(node);
    default: return is_integer(node.type) ? fold_integer(node) : Expr();
    }
}

} // namespace

Expr make(ExprNode&& node) {
    if (Expr folded = fold(node)) return folded;
    return Expr(std::move(node));
}

} // namespace kgenc::ir
