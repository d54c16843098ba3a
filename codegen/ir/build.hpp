#pragma once
// Makes expressions. Constants fold, and integer identities such as `x + 0` disappear.
#include "codegen/ir/stmt.hpp"

#include <optional>

namespace kgenc::ir {

/// Every other maker goes through this one. A division by a constant zero is left to fault.
Expr make(ExprNode&& node);
Expr with_operands(const Expr& original, Operands operands);

Expr constant(Type type, Scalar value);
/// The number in any type.
Expr number(Type type, int64_t value);
/// An I64 constant.
Expr index(int64_t value);
Expr boolean(bool value);
/// What combines with any value to give that value.
Expr identity_of(Combine combine, Type type);

/// The value of an integer or bool constant that fits.
std::optional<int64_t> constant_value(const Expr& expr);
bool is_constant(const Expr& expr, int64_t value);

Var local(std::string name, Type type, std::vector<int64_t> extents = {});
/// An access whose indices are known to be in range.
Expr load(const Var& variable, Operands indices = {});
/// The Offset of the element whose only index other than 0 is `at`.
Expr offset_along(const Var& buffer, size_t dimension, const Expr& at);
/// The variable of a Load with no indices, else null.
Var scalar_of(const Expr& expr);
Expr reference(const Var& variable);

Expr cast(Type type, const Expr& value);
Expr bitcast(Type type, const Expr& value);
Expr unary(Op op, const Expr& value);
Expr binary(Op op, const Expr& left, const Expr& right, Location location = {});
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr math(std::string_view name, Operands operands);
Expr call(std::shared_ptr<const Function> function, Operands arguments);
Expr check(const Expr& condition, std::string_view fault, Location location);
Expr intrinsic(std::string_view name, Type type, Operands operands = {});
/// Sum, Min or Max of two values of any number type, in that type.
Expr combined(Combine combine, const Expr& left, const Expr& right);

/// An expression, or a plain number that takes the other operand's type.
struct Operand {
    Operand(Expr expr) : expr(std::move(expr)) {}
    Operand(const Var& variable) : expr(load(variable)) {}
    Operand(int64_t value) : value(value) {}
    Expr expr;
    int64_t value = 0;
};

// Arithmetic that the compiler writes itself, on indices and sizes. Its nodes are `exact`: the writer knows that
// nothing overflows. Use `binary` for what a user wrote.
Expr operator+(const Operand& left, const Operand& right);
Expr operator-(const Operand& left, const Operand& right);
Expr operator*(const Operand& left, const Operand& right);
Expr operator/(const Operand& left, const Operand& right);
Expr operator%(const Operand& left, const Operand& right);
Expr exact(Op op, const Operand& left, const Operand& right);
/// The operation itself, no longer `exact`.
Expr without_proof(const Expr& expr);
/// Of a dividend that is not negative.
Expr divide_up(const Operand& left, const Operand& right);
Expr minimum(const Operand& left, const Operand& right);
Expr maximum(const Operand& left, const Operand& right);
Expr equal(const Operand& left, const Operand& right);
Expr unequal(const Operand& left, const Operand& right);
Expr less(const Operand& left, const Operand& right);
Expr at_most(const Operand& left, const Operand& right);
Expr at_least(const Operand& left, const Operand& right);
Expr both(const Expr& left, const Expr& right);
Expr either(const Expr& left, const Expr& right);
Expr negation(const Expr& condition);

void append(Block& block, Block more);
/// Appends the declaration of a new scalar, and gives a Load of it.
Expr declare(Block& block, std::string name, const Expr& value);
/// The same, unless the value is a constant or a scalar already.
Expr named(Block& block, std::string name, const Expr& value);
/// Appends `body` under a condition, which may be constant.
void append_if(Block& block, const Expr& condition, Block body, Block otherwise = {});

} // namespace kgenc::ir
