#include "codegen/ir/build.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/module.hpp"

#include <limits>

namespace kgenc::ir {
namespace {

Type result_type(Op op, Type operand) {
    if (op == Op::Misalignment) return Type::I32;
    if (op == Op::Offset) return Type::I64;
    if (is_comparison(op) || op == Op::Inside || (op >= Op::IsNan && op <= Op::IsFinite)) return Type::Bool;
    return op == Op::Popcount || op == Op::LeadingZeros ? Type::I32 : operand;
}

} // namespace

Expr with_operands(const Expr& original, Operands operands) {
    // Member by member, since a copy of the whole would copy the old operands too.
    const auto& [op, type, precise, exact, access, contents, ops, value, old, variable, function, text, location] =
        *original;
    return make(
        {op, type, precise, exact, access, {}, {}, value, std::move(operands), variable, function, text, location});
}

Expr constant(Type type, Scalar value) {
    // A few constants come again and again, so each thread keeps the latest that fell in each slot.
    constexpr size_t slots = 509;
    thread_local Expr made[slots];
    Expr& known = made[(value.bits + 37 * static_cast<size_t>(type)) % slots];
    if (!known || known->value != value || known->type != type)
        known = Expr({.op = Op::Constant, .type = type, .value = value});
    return known;
}

Expr number(Type type, int64_t value) { return constant(type, from_integer(value, type)); }

Expr index(int64_t value) { return constant(Type::I64, {static_cast<uint64_t>(value)}); }

Expr boolean(bool value) { return constant(Type::Bool, {value ? 1U : 0U}); }

Expr identity_of(Combine combine, Type type) {
    if (combine == Combine::Sum) return number(type, 0);
    if (!is_float(type)) return constant(type, combine == Combine::Min ? highest(type) : lowest(type));
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return constant(type, from_double(combine == Combine::Min ? infinity : -infinity, type));
}

std::optional<int64_t> constant_value(const Expr& expr) {
    if (!expr || expr->op != Op::Constant || is_float(expr->type)) return {};
    if (expr->type == Type::U64 && expr->value.integer() < 0) return {};
    return expr->value.integer();
}

bool is_constant(const Expr& expr, int64_t value) { return constant_value(expr) == value; }

Var local(std::string name, Type type, std::vector<int64_t> extents) {
    return Var({.name = std::move(name), .type = type, .extents = std::move(extents)});
}

Expr load(const Var& variable, Operands indices) {
    return make({.op = Op::Load, .type = variable->type, .operands = std::move(indices), .variable = variable});
}

Expr offset_along(const Var& buffer, size_t dimension, const Expr& at) {
    std::vector<Expr> indices(buffer->rank(), index(0));
    indices[dimension] = at;
    return unary(Op::Offset, load(buffer, std::move(indices)));
}

Var scalar_of(const Expr& expr) {
    const bool scalar = expr->op == Op::Load && expr->operands.empty() && expr->variable->storage != Storage::Buffer;
    return scalar ? expr->variable : Var();
}

Expr reference(const Var& variable) {
    return Expr({.op = Op::Reference, .type = variable->type, .variable = variable});
}

Expr cast(Type type, const Expr& value) {
    return value->type == type ? value : make({.op = Op::Cast, .type = type, .operands = {value}});
}

Expr bitcast(Type type, const Expr& value) { return make({.op = Op::Bitcast, .type = type, .operands = {value}}); }

Expr unary(Op op, const Expr& value) {
    return make({.op = op, .type = result_type(op, value->type), .operands = {value}});
}

Expr binary(Op op, const Expr& left, const Expr& right, Location location) {
    return make({.op = op, .type = result_type(op, left->type), .operands = {left, right}, .location = location});
}

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
    return make({.op = Op::Select, .type = then->type, .operands = {condition, then, otherwise}});
}

Expr math(std::string_view name, Operands operands) {
    const Type type = name == "ilogb" ? Type::I32 : operands[0]->type;
    return make({.op = Op::Math, .type = type, .operands = std::move(operands), .text = name});
}

Expr call(std::shared_ptr<const Function> function, Operands arguments) {
    const Type type = function->result;
    return Expr({.op = Op::Call, .type = type, .operands = std::move(arguments), .function = std::move(function)});
}

Expr check(const Expr& condition, std::string_view fault, Location location) {
    return make({.op = Op::Check, .type = Type::Bool, .operands = {condition}, .text = fault, .location = location});
}

Expr intrinsic(std::string_view name, Type type, Operands operands) {
    return Expr({.op = Op::Intrinsic, .type = type, .operands = std::move(operands), .text = name});
}

Expr combined(Combine combine, const Expr& left, const Expr& right) {
    const Op op = combine == Combine::Sum ? Op::Add : combine == Combine::Min ? Op::Min : Op::Max;
    const Type type = op != Op::Add && is_integer(left->type) ? left->type : computing_type(left->type);
    return cast(left->type, binary(op, cast(type, left), cast(type, right)));
}

Expr exact(Op op, const Operand& left, const Operand& right) {
    const Type type = left.expr ? left.expr->type : right.expr ? right.expr->type : Type::I64;
    const bool is_neutral =
        op == Op::Add ? right.value == 0 : (op == Op::Multiply || op == Op::Divide) && right.value == 1;
    if (is_neutral && !right.expr && left.expr && is_integer(type)) return left.expr;
    ExprNode node{.op = op, .type = result_type(op, type), .exact = is_integer(type) && !is_comparison(op)};
    for (const Operand* side : {&left, &right})
        node.operands.push_back(side->expr ? side->expr : number(type, side->value));
    return make(std::move(node));
}

Expr without_proof(const Expr& expr) {
    if (!expr->exact) return expr;
    ExprNode node = *expr;
    node.exact = false;
    return make(std::move(node));
}

Expr operator+(const Operand& left, const Operand& right) { return exact(Op::Add, left, right); }
Expr operator-(const Operand& left, const Operand& right) { return exact(Op::Subtract, left, right); }
Expr operator*(const Operand& left, const Operand& right) { return exact(Op::Multiply, left, right); }
Expr operator/(const Operand& left, const Operand& right) { return exact(Op::Divide, left, right); }
Expr operator%(const Operand& left, const Operand& right) { return exact(Op::Remainder, left, right); }
Expr divide_up(const Operand& left, const Operand& right) { return (left + (right - 1)) / right; }
Expr minimum(const Operand& left, const Operand& right) { return exact(Op::Min, left, right); }
Expr maximum(const Operand& left, const Operand& right) { return exact(Op::Max, left, right); }
Expr equal(const Operand& left, const Operand& right) { return exact(Op::Equal, left, right); }
Expr unequal(const Operand& left, const Operand& right) { return exact(Op::NotEqual, left, right); }
Expr less(const Operand& left, const Operand& right) { return exact(Op::Less, left, right); }
Expr at_most(const Operand& left, const Operand& right) { return exact(Op::LessEqual, left, right); }
Expr at_least(const Operand& left, const Operand& right) { return exact(Op::GreaterEqual, left, right); }
Expr both(const Expr& left, const Expr& right) { return binary(Op::And, left, right); }
Expr either(const Expr& left, const Expr& right) { return binary(Op::Or, left, right); }

Expr negation(const Expr& condition) {
    // NaN keeps an ordering of floats from being turned round.
    if (!is_comparison(condition->op) || (is_float(condition->operands[0]->type) && condition->op > Op::NotEqual))
        return unary(Op::Not, condition);
    constexpr Op opposites[] = {Op::NotEqual, Op::Equal, Op::GreaterEqual, Op::Greater, Op::LessEqual, Op::Less};
    return binary(opposites[static_cast<int>(condition->op) - static_cast<int>(Op::Equal)], condition->operands[0],
                  condition->operands[1]);
}

void append(Block& block, Block more) {
    block.insert(block.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

Expr declare(Block& block, std::string name, const Expr& value) {
    const Var variable = local(std::move(name), value->type);
    block.emplace_back(Declare{variable, value});
    return load(variable);
}

Expr named(Block& block, std::string name, const Expr& value) {
    return value->op == Op::Constant || scalar_of(value) ? value : declare(block, std::move(name), value);
}

void append_if(Block& block, const Expr& condition, Block body, Block otherwise) {
    if (const auto known = constant_value(condition))
        append(block, std::move(*known != 0 ? body : otherwise));
    else if (!body.empty())
        block.emplace_back(If{condition, std::move(body), std::move(otherwise)});
    else if (!otherwise.empty())
        block.emplace_back(If{negation(condition), std::move(otherwise)});
}

} // namespace kgenc::ir
