// Integer arithmetic and conversions. Sums, products and bitwise operations are right in the low bytes whatever
// the high ones were; every other operation needs operands whose ranges fit the lanes.
#include "codegen/ir/arithmetic.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kgenc::ir {
namespace {

Op mirrored(Op op) {
    constexpr Op opposites[] = {Op::Equal, Op::NotEqual, Op::Greater, Op::GreaterEqual, Op::Less, Op::LessEqual};
    return opposites[static_cast<int>(op) - static_cast<int>(Op::Equal)];
}

Expr saturated(Type type, const Expr& operand) {
    Expr value = cast(computing_type(operand->type), operand);
    const Range from = range_of(operand->type), to = range_of(type);
    if (from.low < to.low) value = maximum(value, static_cast<int64_t>(to.low));
    if (from.high > to.high) value = minimum(value, static_cast<int64_t>(to.high));
    return cast(type, value);
}

/// An F32 whose last bit says whether anything was lost, so that a second rounding gives what one alone would.
Expr rounded_to_odd(const Expr& value) {
    const Expr nearest = cast(Type::F32, value), back = cast(Type::F64, nearest);
    const Expr is_beyond = less(unary(Op::Abs, value), unary(Op::Abs, back));
    const Expr inward = binary(Op::Subtract, bitcast(Type::U32, nearest), cast(Type::U32, is_beyond));
    return bitcast(Type::F32, binary(Op::BitOr, inward, cast(Type::U32, unequal(back, value))));
}

} // namespace

bool Vectoriser::fits(const Expr& expr) {
    if (!is_integer(expr->type)) return true;
    const Range range = ranges.of(expr);
    return range.fits(word(true)) || range.fits(word(false));
}

/// Signed where either would do, since more machines compare and convert those.
bool Vectoriser::needs_sign(std::initializer_list<Expr> values) {
    for (const bool has_sign : {true, false})
        if (std::all_of(values.begin(), values.end(),
                        [&](const Expr& value) { return ranges.of(value).fits(word(has_sign)); }))
            return has_sign;
    throw TooWide{};
}

Expr Vectoriser::integer_operation(const Expr& expr) {
    const Expr& first = expr->operands[0];
    const auto wrapped = [&](const Expr& value) { return ranges.is_exact(expr) ? value : wrap(expr->type, value); };
    switch (expr->op) {
    case Op::Negate: return wrapped(apply(Op::Negate, {vector(first)}));
    case Op::Complement: {
        const Expr flipped = apply(Op::Complement, {vector(first)});
        return is_signed(expr->type) ? flipped : wrap(expr->type, flipped);
    }
    case Op::Multiply:
        if (const Expr product = wide_product(first, expr->operands[1])) return wrapped(product);
        [[fallthrough]];
    case Op::Add:
    case Op::Subtract: return wrapped(apply(expr->op, {operand(first), operand(expr->operands[1])}));
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return apply(expr->op, {operand(first), operand(expr->operands[1])});
    // An unsigned shift may lose bits even where it is exact.
    case Op::ShiftLeft: return is_signed(expr->type) ? wrapped(shift(expr)) : wrap(expr->type, shift(expr));
    case Op::ShiftRight:
    case Op::RoundShift: return shift(expr);
    case Op::Min:
    case Op::Max: {
        const Type type = words(needs_sign({first, expr->operands[1]}));
        return as(words(false),
                  routine(info(expr->op).name, {as(type, vector(first)), as(type, vector(expr->operands[1]))}));
    }
    case Op::Abs:
        if (!needs_sign({first})) return vector(first);
        return wrapped(routine("abs", words(true), words(false), {as(words(true), vector(first))}));
    case Op::Popcount:
    case Op::LeadingZeros: {
        const Type bits = integer_type(bytes_of(first->type), false), wide = std::max(bits, Type::U32);
        const Expr count = ir::routine(info(expr->op).name, wide, Type::I32, {cast(wide, cast(bits, first))});
        return vector(expr->op == Op::Popcount ? count : count - (bits_of(wide) - bits_of(bits)));
    }
    default: return division(expr);
    }
}

Expr Vectoriser::shift(const Expr& expr) {
    const Expr& value = expr->operands[0];
    Expr count = expr->operands[1];
    if (!ranges.of(count).within({0, bits_of(expr->type) - 1}))
        count = exact(Op::BitAnd, count, bits_of(expr->type) - 1);
    const auto places = constant_value(count);
    if (Expr high = places && expr->op == Op::ShiftRight ? high_product(value, *places) : Expr()) return high;
    if (ranges.of(count).high >= 8 * bytes) throw TooWide{};
    if (places == 0) return vector(value);
    if (expr->op == Op::RoundShift && !places)
        return portable(ir::routine("round_shift", expr->type, expr->type, expr->operands));
    const bool has_sign = expr->op != Op::ShiftLeft && needs_sign({value}) && ranges.of(value).low < 0;
    const Expr bits = as(words(has_sign), vector(value));
    if (expr->op == Op::RoundShift) {
        const Expr once = name("value", bits);
        const Expr half = apply(Op::ShiftRight, {once, word_constant(*places - 1, has_sign)});
        return as(words(false), apply(Op::Add, {apply(Op::ShiftRight, {once, word_constant(*places, has_sign)}),
                                                apply(Op::BitAnd, {half, word_constant(1, has_sign)})}));
    }
    if (!varies(count)) return as(words(false), apply(expr->op, {bits, cast(word(has_sign), scalar(count))}));
    const Expr counts = apply(Op::BitAnd, {vector(count), word_constant(8 * bytes - 1)});
    if (bytes <= 2)
        return as(words(false), routine(expr->op == Op::ShiftLeft ? "shift_left" : "shift_right",
                                        {bits, as(words(has_sign), counts)}));
    return as(words(false), apply(expr->op, {bits, as(words(has_sign), counts)}));
}

/// Few machines multiply 64-bit lanes as quickly as their low halves. Null unless those hold the factors.
Expr Vectoriser::wide_product(const Expr& a, const Expr& b) {
    if (bytes != 8 || std::has_single_bit(static_cast<uint64_t>(constant_value(b).value_or(0)))) return {};
    for (const Type half : {Type::U32, Type::I32}) {
        const Type type = words(is_signed(half));
        if (ranges.of(a).fits(half) && ranges.of(b).fits(half))
            return routine("wide_product", type, words(false), {as(type, vector(a)), as(type, vector(b))});
    }
    return {};
}

/// A product with a constant that is shifted right, as a division becomes, need not fit 16-bit lanes. Null for any
/// other.
Expr Vectoriser::high_product(const Expr& product, int64_t places) {
    if (bytes != 2 || product->op != Op::Multiply || fits(product) || !ranges.is_exact(product) || places >= 32)
        return {};
    const int64_t factor = constant_value(product->operands[1]).value_or(0);
    const Wide raised = Wide{factor} << std::max<int64_t>(16 - places, 0);
    if (factor <= 0 || raised > UINT16_MAX || !ranges.of(product->operands[0]).fits(Type::U16)) return {};
    const Expr high =
        routine("high_product", {vector(product->operands[0]), word_constant(static_cast<int64_t>(raised))});
    return places <= 16 ? high : apply(Op::ShiftRight, {high, word_constant(places - 16)});
}

bool Vectoriser::is_shared_division(const Expr& expr) {
    return is_division(expr->op) && is_integer(expr->type) && varies(expr->operands[0]) && !varies(expr->operands[1]) &&
           !constant_value(expr->operands[1]) && !expr->contents.call;
}

/// By a divisor that all lanes share, through floats wherever those have digits enough.
Expr Vectoriser::shared_division(const Expr& expr) {
    constexpr int64_t largest_dividend = int64_t{1} << 48, largest_quotient = 1 << 20;
    if (bytes < 4 || !fits(expr->operands[0])) throw TooWide{};
    const Expr dividend = name("dividend", vector(expr->operands[0]));
    const Expr divisor = name("divisor", cast(Type::I64, scalar(expr->operands[1])));
    const Expr bound = bytes == 8
                           ? index(largest_dividend)
                           : minimum(maximum(minimum(divisor, largest_quotient), 0) * largest_quotient, INT32_MAX);
    const Expr is_small = both(both(less(0, divisor), at_most(divisor, INT32_MAX)),
                               negation(any(meet(mask, compare(Op::GreaterEqual, dividend, splat(bound))))));
    const Expr by = cast(word(false), divisor), quotient = routine("quotient", {dividend, by});
    const bool is_quotient = expr->op == Op::Divide || expr->op == Op::FloorDivide;
    return either_way(is_small,
                      is_quotient ? quotient : apply(Op::Subtract, {dividend, apply(Op::Multiply, {quotient, by})}),
                      [&] { return lane_by_lane(expr); });
}

/// By a divisor for each lane, through floats while those are all positive. Half a unit on the dividend keeps the
/// quotient further from any whole number than a float division's error.
Expr Vectoriser::own_division(const Expr& expr) {
    constexpr Range single{-(1 << 19), 1 << 19}, twice{INT32_MIN, UINT32_MAX};
    const Expr &dividend = expr->operands[0], &divisor = expr->operands[1];
    const Range a = ranges.of(dividend), b = ranges.of(divisor);
    if (!a.within(twice) || !b.within(twice) || expr->contents.call) return lane_by_lane(expr);
    const Type real = a.within(single) && b.within(single) ? Type::F32 : Type::F64;
    const bool rounds_down = expr->op >= Op::FloorDivide;
    Expr half = constant(real, from_double(0.5, real));
    if (a.low < 0 && !rounds_down) half = select(less(dividend, 0), unary(Op::Negate, half), half);
    const Expr ratio = binary(Op::Divide, binary(Op::Add, cast(real, dividend), half), cast(real, divisor));
    const Expr quotient = cast(expr->type, a.low < 0 && rounds_down ? math("floor", {ratio}) : ratio);
    const bool is_quotient = expr->op == Op::Divide || expr->op == Op::FloorDivide;
    const Expr result =
        vector(is_quotient ? quotient : binary(Op::Subtract, dividend, binary(Op::Multiply, quotient, divisor)));
    const Expr are_positive = b.low > 0 ? boolean(true) : negation(any(meet(mask, vector(at_most(divisor, 0)))));
    return either_way(are_positive, result, [&] { return lane_by_lane(expr); });
}

Expr Vectoriser::division(const Expr& expr) {
    const Expr &dividend = expr->operands[0], &divisor = expr->operands[1];
    if (is_shared_division(expr)) return shared_division(expr);
    if (varies(divisor)) return own_division(expr);
    if (constant_value(divisor).value_or(0) <= 0) return lane_by_lane(expr);
    const bool is_quotient = expr->op == Op::Divide || expr->op == Op::FloorDivide;
    if (!fits(dividend) && expr->type == Type::I64) {
        // Of a position, the lanes need hold only what is left over from the first lane's quotient.
        const Form form = form_of(dividend);
        const Expr rest = maximum(form.base % divisor, 0) + varying_part(form);
        if (form.rest || form.stride < 0 || ranges.of(dividend).low < 0 || !fits(rest)) return lane_by_lane(expr);
        return vector(is_quotient ? form.base / divisor + rest / divisor : rest % divisor);
    }
    const bool has_sign = needs_sign({dividend, divisor}) && ranges.of(dividend).low < 0;
    const Expr by = cast(word(has_sign), divisor);
    Expr value = as(words(has_sign), vector(dividend));

    if (!has_sign || expr->op < Op::FloorDivide)
        return as(words(false), apply(is_quotient ? Op::Divide : Op::Remainder, {value, by}));
    value = name("value", value);
    const Expr rest = name("rest", apply(Op::Remainder, {value, by}));
    const Expr too_high = compare(Op::Less, rest, word_constant(0, true));
    return as(words(false), is_quotient ? apply(Op::Add, {apply(Op::Divide, {value, by}), too_high})
                                        : apply(Op::Add, {rest, apply(Op::BitAnd, {too_high, by})}));
}

Expr Vectoriser::integer_comparison(const Expr& expr) {
    const Expr &left = expr->operands[0], &right = expr->operands[1];
    const Range a = ranges.of(left), b = ranges.of(right), both_sides{std::min(a.low, b.low), std::max(a.high, b.high)};
    if (!both_sides.fits(word(true)) && !both_sides.fits(word(false))) {
        if (!varies(right)) return compare_form(expr->op, left, right);
        if (!varies(left) && expr->op != Op::Inside) return compare_form(mirrored(expr->op), right, left);
    }
    const bool has_sign = needs_sign({left, right}) && expr->op != Op::Inside;
    const auto side = [&](const Expr& value) {
        return value->op == Op::Constant ? cast(word(has_sign), value) : as(words(has_sign), vector(value));
    };
    const Expr first = side(left), second = side(right);
    return compare(expr->op == Op::Inside ? Op::Less : expr->op, first, second);
}

Expr Vectoriser::float_to_integer(Type type, const Expr& operand) {
    if (bytes_of(type) > bytes) throw TooWide{};
    const Type real = bytes_of(type) == 8 ? Type::F64 : operand->type;
    const Type result = VectorOps(bytes_of(real)).words(false);
    const Expr value = vector(cast(real, operand));
    const auto limit = [&](Scalar end) { return constant(real, ir::convert(end, type, real)); };
    const Expr whole =
        bytes_of(type) == bytes_of(real)
            ? routine(std::string("saturate_") += name_of(type), value->type, result, {value})
            : routine("truncate", value->type, result, {value, limit(lowest(type)), limit(highest(type))});
    // An F32 fills only the low half of an 8-byte lane.
    return bytes_of(real) == bytes ? whole : wrap(type, whole);
}

Expr Vectoriser::conversion(const Expr& expr) {
    const Expr& value = expr->operands[0];
    const Type to = expr->type, from = value->type;
    if (expr->op == Op::Bitcast && to != Type::Bool && from != Type::Bool) {
        const Expr bits = vector(value);
        return is_float(to) && !is_half(to) ? as(held(to), bits) : wrap(to, bits);
    }
    if (to == Type::Bool) return vector(unequal(cast(computing_type(from), value), 0));
    if (is_half(from)) {
        if (to != Type::F32) return vector(with_operands(expr, {cast(Type::F32, value)}));
        if (from == Type::BF16) return as(held(to), apply(Op::ShiftLeft, {vector(value), word_constant(16)}));
        const VectorOps singles(4);
        return routine("widen", vector_of(Type::U16, 4), held(to), {singles.pack(from, vector(value))});
    }
    if (is_half(to)) {
        if (from == Type::F64 && !value->contents.call) return vector(cast(to, rounded_to_odd(value)));
        if (from != Type::F32 && bytes_of(from) > 2) return lane_by_lane(expr);
        if (to == Type::BF16)
            return portable(ir::routine("round_bf16", Type::F32, Type::U16, {cast(Type::F32, value)}));
        const Expr halves =
            routine("narrow", held(Type::F32), vector_of(Type::U16, 4), {vector(cast(Type::F32, value))});
        return wrap(bytes == 4 ? Type::U32 : Type::U16, VectorOps(4).unpack(to, halves));
    }
    if (is_float(from) && is_float(to)) {
        if (to == Type::F64) return convert(held(to), pack(from, vector(value)));
        return unpack(to, convert(packed(to), vector(value)));
    }
    if (is_float(from)) return float_to_integer(to, value);
    if (from == Type::Bool) return blend(vector(value), splat(number(to, 1)), splat(number(to, 0)));
    if (is_integer(to)) {
        if (expr->op == Op::Saturate && !ranges.of(value).fits(to)) return vector(saturated(to, value));
        return ranges.of(value).fits(to) ? vector(value) : wrap(to, vector(value));
    }
    const Type result = held(to);
    if (to == Type::F32 && ranges.of(value).fits(Type::I32))
        return convert(result, as(vector_of(Type::I32, 4), vector(value)));
    constexpr int64_t small = (int64_t{1} << 51) - 1;
    if (to == Type::F64 && ranges.of(value).within({-small, small}))
        return routine("from_small", result, result, {as(words(true), vector(value))});
    const Expr whole = as(words(needs_sign({value})), vector(value));
    return unpack(to, convert(packed(to), whole));
}

} // namespace kgenc::ir
