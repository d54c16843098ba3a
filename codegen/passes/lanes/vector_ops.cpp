#include "codegen/passes/lanes/vector_ops.hpp"

#include "parser/text.hpp"

namespace kgenc::ir {
namespace {

bool is_conversion(const Expr& expr) { return expr->op == Op::Intrinsic && expr->text.starts_with("to_"); }

Type without_sign(Type vector) {
    return vector_of(integer_type(bytes_of(element_of(vector)), false), lane_bytes_of(vector));
}

} // namespace

Expr VectorOps::lane_count() const { return intrinsic(fmt::format("lanes_{}", 8 * bytes), Type::I64); }

Type VectorOps::held(Type scalar) const {
    if (is_float(scalar) && bytes_of(scalar) > bytes) throw TooWide{};
    return is_float(scalar) && !is_half(scalar) ? vector_of(scalar, bytes_of(scalar)) : words(scalar == Type::Bool);
}

Type VectorOps::packed(Type scalar) const {
    if (bytes_of(scalar) > bytes) throw TooWide{};
    const bool is_bits = !is_float(scalar) || is_half(scalar);
    return vector_of(is_bits ? integer_type(bytes_of(scalar), false) : scalar, bytes);
}

Expr VectorOps::routine(std::string_view family, Type type, Type result, std::vector<Expr> operands) {
    return intrinsic(fmt::format("{}_{}", family, vector_name(type)), result, std::move(operands));
}

Expr VectorOps::routine(std::string_view family, std::vector<Expr> operands) {
    const Type type = operands[0]->type;
    return routine(family, type, type, std::move(operands));
}

Expr VectorOps::as(Type type, const Expr& vector) {
    if (vector->type == type) return vector;
    if (vector->op == Op::Cast) return as(type, vector->operands[0]);
    return Expr({.op = Op::Cast, .type = type, .exact = true, .operands = {vector}});
}

Expr VectorOps::apply(Op op, std::vector<Expr> operands) {
    if (op == Op::Complement && operands[0]->op == op) return operands[0]->operands[0];
    const Type type = is_vector(operands[0]->type) ? operands[0]->type : operands[1]->type;
    return Expr({.op = op, .type = type, .exact = true, .operands = std::move(operands)});
}

Expr VectorOps::compare(Op op, const Expr& left, const Expr& right) {
    const int size = lane_bytes_of(is_vector(left->type) ? left->type : right->type);
    return Expr({.op = op, .type = vector_of(integer_type(size, true), size), .operands = {left, right}});
}

Expr VectorOps::convert(Type type, const Expr& vector) {
    return routine(fmt::format("to_{}", vector_name(type)), vector->type, type, {vector});
}

Expr VectorOps::blend(const Expr& mask, const Expr& then, const Expr& otherwise) {
    const int size = lane_bytes_of(then->type);
    return routine("select", then->type, then->type,
                   {as(vector_of(integer_type(size, true), size), mask), then, otherwise});
}

Expr VectorOps::meet(const Expr& mask, const Expr& other) {
    if (!mask || !other) return mask ? mask : other;
    return apply(Op::BitAnd, {mask, other});
}

Expr VectorOps::any(const Expr& mask) { return routine("any", mask->type, Type::Bool, {mask}); }

Expr VectorOps::splat(const Expr& scalar) const {
    const Type type = held(scalar->type), element = element_of(type);
    const Expr value = scalar->type == Type::Bool ? select(scalar, number(element, -1), number(element, 0))
                       : is_half(scalar->type)    ? cast(element, bitcast(Type::U16, scalar))
                                                  : cast(element, scalar);
    return routine("all", type, type, {value});
}

Expr VectorOps::word_constant(int64_t value, bool has_sign) const { return number(word(has_sign), value); }

Expr VectorOps::lane_indices() const { return routine("indices", words(false), words(false)); }

Expr VectorOps::unpack(Type scalar, const Expr& vector) const {
    if (bytes_of(scalar) == bytes) return vector;
    const Type source = is_signed(scalar) ? vector_of(scalar, bytes) : without_sign(vector->type);
    return as(held(scalar), convert(words(false), as(source, vector)));
}

Expr VectorOps::pack(Type scalar, const Expr& vector) const {
    const Type type = packed(scalar);
    if (bytes_of(scalar) == bytes) return vector;
    const Expr bits = as(words(false), vector);
    const bool was_packed = is_conversion(bits) && without_sign(bits->operands[0]->type) == without_sign(type);
    return as(type, was_packed ? bits->operands[0] : convert(without_sign(type), bits));
}

Expr VectorOps::wrap(Type scalar, const Expr& vector) const {
    const int spare = 8 * bytes - bits_of(scalar);
    const Expr bits = as(words(false), vector);
    if (spare <= 0) return bits;
    if (!is_signed(scalar)) return apply(Op::BitAnd, {bits, word_constant((int64_t{1} << bits_of(scalar)) - 1)});
    const Expr raised = as(words(true), apply(Op::ShiftLeft, {bits, word_constant(spare)}));
    return as(words(false), apply(Op::ShiftRight, {raised, word_constant(spare, true)}));
}

Expr VectorOps::extract(Type scalar, const Expr& vector, const Expr& lane, bool has_sign) const {
    const int spacing = bytes / lane_bytes_of(vector->type);
    const Expr value = intrinsic("lane", element_of(vector->type), {vector, lane * spacing});
    if (is_half(scalar)) return bitcast(scalar, cast(Type::U16, value));
    return cast(scalar, is_integer(scalar) ? cast(word(has_sign), value) : value);
}

} // namespace kgenc::ir
