#include "codegen/passes/pair_arithmetic.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t both_halves = 0x10001, sign_bit = 0x8000;

Expr twice(int64_t value) { return number(Type::U32, static_cast<uint32_t>(value * both_halves)); }
Expr plus(const Expr& word, int64_t bias) {
    return bias < 0 ? binary(Op::Subtract, word, twice(-bias)) : binary(Op::Add, word, twice(bias));
}
Expr masked(const Expr& word, int64_t mask) { return binary(Op::BitAnd, word, twice(mask)); }
Expr flipped(const Expr& word, int64_t bits) { return binary(Op::BitXor, word, twice(bits)); }
Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// Calls a routine on unsigned halves, whose result has their bias if it `keeps_bias`.
Expr on_halves(std::string_view name, const Pair& a, const Pair& b, bool keeps_bias, const Expr& more = {}) {
    const Range range = hull(a.range, b.range);
    if (!fits_in_pair(range)) return {};
    const int64_t bias = bias_of(range);
    std::vector<Expr> operands{plus(a.word, bias), plus(b.word, bias)};
    if (more) operands.push_back(more);
    return plus(routine(name, Type::U16, Type::U32, std::move(operands)), keeps_bias ? -bias : 0);
}

Expr shifted_right(const Pair& a, int64_t count) {
    if (!fits_in_pair(a.range)) return {};
    const int64_t bias = bias_of(a.range);
    return plus(masked(exact(Op::ShiftRight, plus(a.word, bias), count), UINT16_MAX >> count), -(bias >> count));
}

Expr on_bits(Op op, const Pair& a, const Pair& b) {
    const Range range = hull(a.range, b.range);
    if (range.low >= 0) return binary(op, a.word, b.word);
    if (!range.fits(Type::I16)) return {};
    const auto twos_complement = [](const Pair& pair) {
        return pair.range.low >= 0 ? pair.word : flipped(plus(pair.word, sign_bit), sign_bit);
    };
    return plus(flipped(binary(op, twos_complement(a), twos_complement(b)), sign_bit), -sign_bit);
}

/// Whether `a - b >= least`, by the sign of the difference.
Expr exceeds(const Pair& a, const Pair& b, int64_t least) {
    if (!Range{a.range.low - b.range.high - least, a.range.high - b.range.low - least}.fits(Type::I16)) return {};
    return masked(exact(Op::ShiftRight, plus(binary(Op::Subtract, a.word, b.word), sign_bit - least), 15), 1);
}

Expr compared(Op op, const Pair& a, const Pair& b) {
    switch (op) {
    case Op::Less: return exceeds(b, a, 1);
    case Op::LessEqual: return exceeds(b, a, 0);
    case Op::Greater: return exceeds(a, b, 1);
    case Op::GreaterEqual: return exceeds(a, b, 0);
    default: break;
    }
    const Expr differs = on_halves("pair_differs", a, b, false);
    return differs && op == Op::Equal ? flipped(differs, 1) : differs;
}

} // namespace

bool fits_in_pair(Range range) { return range.fits(Type::U16) || range.fits(Type::I16); }

Pair pair_of(const Expr& value, Range range) { return {binary(Op::Multiply, cast(Type::U32, value), twice(1)), range}; }

Pair pair_of(int64_t value) { return {twice(value), {value, value}}; }

Expr pair_of_bytes(const Expr& word, const Expr& next, const Expr& place, bool are_signed) {
    const auto raised = [&](const Expr& bytes) {
        return are_signed ? binary(Op::BitXor, bytes, number(Type::U32, 0x80808080)) : bytes;
    };
    return plus(routine("pair", Type::U8, Type::U32, {raised(word), raised(next), place}), are_signed ? INT8_MIN : 0);
}

// One bias for all signed numbers lets it cancel between one operation and the next.
int64_t bias_of(Range range) { return range.low < 0 ? sign_bit : 0; }

Expr biased_half(const Pair& pair, int lane) {
    const Expr word = plus(pair.word, bias_of(pair.range));
    return lane == 0 ? exact(Op::BitAnd, word, UINT16_MAX) : exact(Op::ShiftRight, word, 16);
}

Expr pair_operation(Op op, const Pair& a, const Pair& b) {
    if (is_comparison(op)) return compared(op, a, b);
    if (op >= Op::ShiftLeft && op <= Op::RoundShift) {
        if (b.range.low != b.range.high || !b.range.within({0, 15})) return {};
        const auto count = static_cast<int64_t>(b.range.low);
        if (op == Op::ShiftLeft) return binary(op, a.word, number(Type::U32, count));
        const int64_t half = op == Op::RoundShift ? (int64_t{1} << count) / 2 : 0;
        return shifted_right({plus(a.word, half), {a.range.low + half, a.range.high + half}}, count);
    }
    switch (op) {
    case Op::Add:
    case Op::Subtract: return binary(op, a.word, b.word);
    case Op::And: return on_bits(Op::BitAnd, a, b);
    case Op::Or: return on_bits(Op::BitOr, a, b);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return on_bits(op, a, b);
    case Op::Min: return on_halves("pair_min", a, b, true);
    case Op::Max: return on_halves("pair_max", a, b, true);
    default: return {};
    }
}

Expr pair_max_by_adding(const Pair& a, const Pair& b) {
    // As f16, these bit patterns are evenly spaced.
    constexpr Range even{0, 2047};
    return on_halves(hull(a.range, b.range).within(even) ? "pair_small_max" : "pair_max", a, b, true);
}

Expr pair_abs(const Pair& a) { return on_halves("pair_distance", a, pair_of(0), false); }

Expr pair_select(const Pair& condition, const Pair& then, const Pair& otherwise) {
    return on_halves("pair_select", then, otherwise, true, condition.word);
}

Expr pair_clamp(const Pair& a, Range limits) {
    Pair result = a;
    if (a.range.low < limits.low)
        result = {pair_operation(Op::Max, a, pair_of(static_cast<int64_t>(limits.low))),
                  {limits.low, std::max(a.range.high, limits.low)}};
    if (!result || a.range.high <= limits.high) return result.word;
    return pair_operation(Op::Min, result, pair_of(static_cast<int64_t>(limits.high)));
}

Expr pair_bytes(const Pair& a) { return masked(plus(a.word, bias_of(a.range)), UINT8_MAX); }

} // namespace kgenc::ir
