#include "codegen/passes/routines.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "parser/text.hpp"

#include <cmath>

namespace kgenc::ir {
namespace {

/// A routine being written: its parameters, and the statements before its result.
struct Draft {
    std::vector<Expr> in;
    Type result;
    Block body;

    Type type() const { return in[0]->type; }
    Expr let(std::string name, const Expr& value) { return declare(body, std::move(name), value); }
    void return_if(const Expr& condition, const Expr& value) { body.emplace_back(If{condition, {Return{value}}}); }
};

Expr real(Type type, double value) { return constant(type, from_double(value, type)); }
Expr bit_and(const Operand& a, const Operand& b) { return exact(Op::BitAnd, a, b); }
Expr bit_or(const Operand& a, const Operand& b) { return exact(Op::BitOr, a, b); }
Expr left(const Operand& a, const Operand& b) { return exact(Op::ShiftLeft, a, b); }
Expr right(const Operand& a, const Operand& b) { return exact(Op::ShiftRight, a, b); }

/// C's own conversion, for a value known to be in range.
Expr plain_cast(Type type, const Expr& value) {
    return make({.op = Op::Cast, .type = type, .exact = true, .operands = {value}});
}

Expr extreme(Draft& d, Op beats) {
    const Expr wins = binary(beats, d.in[0], d.in[1]);
    return select(is_float(d.type()) ? either(wins, unary(Op::IsNan, d.in[0])) : wins, d.in[0], d.in[1]);
}

/// Leaves only the divisors that C's operators are defined for.
void settle_divisors(Draft& d, bool quotient) {
    const Expr zero = number(d.type(), 0);
    d.return_if(equal(d.in[1], 0), zero);
    if (is_signed(d.type())) d.return_if(equal(d.in[1], -1), quotient ? unary(Op::Negate, d.in[0]) : zero);
}

Expr rounded_down(Draft& d, bool quotient) {
    settle_divisors(d, quotient);
    const Expr rest = d.let("rest", d.in[0] % d.in[1]);
    const Expr too_high = both(unequal(rest, 0), less(exact(Op::BitXor, rest, d.in[1]), 0));
    return quotient ? d.in[0] / d.in[1] - cast(d.type(), too_high) : select(too_high, rest + d.in[1], rest);
}

/// The routine "quotient" takes no negative number, so it gets the complement of one.
Expr floor_quotient(Draft& d) {
    const Expr sign = d.let("sign", right(d.in[0], bits_of(d.type()) - 1));
    const Expr size = cast(d.in[1]->type, exact(Op::BitXor, d.in[0], sign));
    return exact(Op::BitXor, routine("quotient", size->type, d.type(), {size, d.in[1], d.in[2]}), sign);
}

Expr cut_quotient(Draft& d) {
    const Expr below = d.let("below", floor_quotient(d));
    return below + cast(d.type(), both(less(d.in[0], 0), unequal(binary(Op::Multiply, below, d.in[3]), d.in[0])));
}

Expr round_shift(Draft& d) {
    const Expr count = d.let("count", bit_and(d.in[1], bits_of(d.type()) - 1));
    return select(equal(count, 0), d.in[0], right(d.in[0], count) + bit_and(right(d.in[0], count - 1), 1));
}

Expr float_to_integer(Draft& d) {
    const Expr& x = d.in[0];
    const Expr low = constant(d.result, lowest(d.result)), high = constant(d.result, highest(d.result));
    const Expr end = real(d.type(), std::ldexp(1.0, bits_of(d.result) - (is_signed(d.result) ? 1 : 0)));
    const Expr below = is_signed(d.result) ? select(unary(Op::IsNan, x), number(d.result, 0), low) : low;
    return select(at_least(x, end), high,
                  select(binary(Op::Greater, x, cast(d.type(), low)), plain_cast(d.result, x), below));
}

/// Rounds to the neighbour with an odd last bit, so that a second rounding, to a half, is right.
Expr double_to_odd(Draft& d) {
    const Expr nearest = d.let("nearest", cast(Type::F32, d.in[0])), back = d.let("back", cast(Type::F64, nearest));
    d.return_if(either(equal(back, d.in[0]), unary(Op::IsNan, back)), nearest);
    const Expr overshot = select(less(d.in[0], 0), less(back, d.in[0]), less(d.in[0], back));
    return bitcast(Type::F32, bit_or(bitcast(Type::U32, nearest) - cast(Type::U32, overshot), 1));
}

Expr integer_to_odd(Draft& d) {
    const Expr size = d.let("size", cast(Type::U64, unary(Op::Abs, d.in[0])));
    const Expr lost = d.let("lost", cast(Type::U64, maximum(40 - unary(Op::LeadingZeros, size), 0)));
    const Expr kept = d.let("kept", left(right(size, lost), lost));
    const Expr odd = d.let("odd", cast(Type::F32, bit_or(kept, left(cast(Type::U64, unequal(kept, size)), lost))));
    return select(less(d.in[0], 0), unary(Op::Negate, odd), odd);
}

Expr float_to_bf16(Draft& d) {
    const Expr bits = d.let("bits", bitcast(Type::U32, d.in[0]));
    const Expr rounded = binary(Op::Add, bits, bit_and(right(bits, 16), 1) + 0x7fff);
    return cast(Type::U16, right(select(unary(Op::IsNan, d.in[0]), bit_or(bits, 0x400000), rounded), 16));
}

Expr f16_to_float(Draft& d) {
    const Expr bits = d.let("bits", cast(Type::U32, d.in[0])), size = d.let("size", left(bit_and(bits, 0x7fff), 13));
    const Expr subnormal =
        bitcast(Type::U32, binary(Op::Multiply, cast(Type::F32, cast(Type::I32, size)), real(Type::F32, 0x1p-37)));
    const Expr value =
        select(less(size, 0x800000), subnormal,
               size + select(less(size, 0xf800000), number(Type::U32, 112 << 23), number(Type::U32, 224 << 23)));
    return bitcast(Type::F32, bit_or(value, left(bit_and(bits, 0x8000), 16)));
}

Expr float_to_f16(Draft& d) {
    const Expr bits = d.let("bits", bitcast(Type::U32, d.in[0])), size = d.let("size", bit_and(bits, 0x7fffffff));
    // Adding a half leaves a subnormal's digits, rounded, in the low bits.
    const Expr subnormal =
        bitcast(Type::U32, binary(Op::Add, bitcast(Type::F32, size), real(Type::F32, 0.5))) - 0x3f000000;
    const Expr normal = minimum(right(size - ((112 << 23) - 0xfff) + bit_and(right(size, 13), 1), 13), 0x7c00);
    const Expr value =
        select(less(0x7f800000, size), number(Type::U32, 0x7e00), select(less(size, 113 << 23), subnormal, normal));
    return cast(Type::U16, bit_or(value, bit_and(right(bits, 16), 0x8000)));
}

Expr with_part(Draft& d, Type part) {
    const Expr shift = d.let("shift", cast(Type::U32, d.in[1] * bits_of(part)));
    const Expr mask = left(cast(Type::U32, constant(part, highest(part))), shift);
    return bit_or(bit_and(d.in[0], unary(Op::Complement, mask)), left(cast(Type::U32, cast(part, d.in[2])), shift));
}

/// The byte `k` of the first word and the byte after it, which may be the second word's first, as two halves.
Expr byte_pair(Draft& d) {
    const Expr low = routine("part", Type::U8, Type::U8, {d.in[0], d.in[2]});
    const Expr high = routine("part", Type::U8, Type::U8, {d.in[1], bit_and(d.in[2] + 1, 3)});
    return bit_or(cast(Type::U32, low), left(cast(Type::U32, high), 16));
}

Expr with_pair(Draft& d) {
    const Expr low = routine("with_byte", Type::U32, Type::U32, d.in);
    return routine("with_byte", Type::U32, Type::U32, {low, d.in[1] + 1, right(d.in[2], 16)});
}

Expr of_halves(Draft& d, Op op) {
    const auto half = [&](int64_t mask) { return binary(op, bit_and(d.in[0], mask), bit_and(d.in[1], mask)); };
    return bit_or(half(0xffff), half(0xffff0000));
}

Expr on_pairs(std::string_view family, const Expr& a, const Expr& b) {
    return routine(family, Type::U16, Type::U32, {a, b});
}

Expr select_halves(Draft& d) {
    const Expr mask = d.let("mask", d.in[2] * UINT16_MAX);
    return bit_or(binary(Op::BitAnd, d.in[0], mask), binary(Op::BitAnd, d.in[1], unary(Op::Complement, mask)));
}

Expr popcount(Draft& d) {
    const auto pattern = [&](uint64_t bits) { return number(d.type(), static_cast<int64_t>(bits)); };
    const Expr pairs = d.let("pairs", d.in[0] - bit_and(right(d.in[0], 1), pattern(UINT64_MAX / 3)));
    const Expr fours =
        d.let("fours", bit_and(pairs, pattern(UINT64_MAX / 5)) + bit_and(right(pairs, 2), pattern(UINT64_MAX / 5)));
    const Expr bytes = bit_and(fours + right(fours, 4), pattern(UINT64_MAX / 17));
    return cast(Type::I32, right(binary(Op::Multiply, bytes, pattern(UINT64_MAX / 255)), bits_of(d.type()) - 8));
}

Expr leading_zeros(Draft& d) {
    for (int shift = 1; shift < bits_of(d.type()); shift *= 2)
        d.body.emplace_back(Store{d.in[0], bit_or(d.in[0], right(d.in[0], shift))});
    return unary(Op::Popcount, unary(Op::Complement, d.in[0]));
}

Expr checked(Draft& d) {
    d.body.emplace_back(
        If{negation(cast(Type::Bool, d.in[0])), {Evaluate{intrinsic("record_fault", Type::Void, {d.in[1], d.in[2]})}}});
    return d.in[0];
}

Expr record_fault(Draft& d) {
    d.body.emplace_back(Store{load(d.in[0]->variable, {index(0)}), d.in[1]});
    return {};
}

struct Family {
    std::string_view name;
    std::string_view parameters[4];
    Expr (*write)(Draft&);
};

constexpr Family families[] = {
    {"min", {"a", "b"}, [](Draft& d) { return extreme(d, Op::Less); }},
    {"max", {"a", "b"}, [](Draft& d) { return extreme(d, Op::Greater); }},
    {"abs", {"x"}, [](Draft& d) { return select(less(d.in[0], 0), unary(Op::Negate, d.in[0]), d.in[0]); }},
    {"divide", {"a", "b"}, [](Draft& d) { return settle_divisors(d, true), d.in[0] / d.in[1]; }},
    {"remainder", {"a", "b"}, [](Draft& d) { return settle_divisors(d, false), d.in[0] % d.in[1]; }},
    {"floordiv", {"a", "b"}, [](Draft& d) { return rounded_down(d, true); }},
    {"mod", {"a", "b"}, [](Draft& d) { return rounded_down(d, false); }},
    {"round_shift", {"x", "n"}, round_shift},
    {"popcount", {"x"}, popcount},
    {"clz", {"x"}, leading_zeros},
    {"rsqrt", {"x"}, [](Draft& d) { return binary(Op::Divide, real(d.type(), 1), math("sqrt", {d.in[0]})); }},
    {"f32_to", {"x"}, float_to_integer},
    {"f64_to", {"x"}, float_to_integer},
    {"odd_float", {"x"}, [](Draft& d) { return is_float(d.type()) ? double_to_odd(d) : integer_to_odd(d); }},
    {"widen", {"x"}, f16_to_float},
    {"round_f16", {"x"}, float_to_f16},
    {"round_bf16", {"x"}, float_to_bf16},
    {"part",
     {"word", "k"},
     [](Draft& d) { return cast(d.result, right(d.in[0], cast(Type::U32, d.in[1] * bits_of(d.result)))); }},
    {"signed_byte",
     {"word", "k"},
     [](Draft& d) { return cast(Type::I32, cast(Type::I8, routine("part", Type::U8, Type::U8, d.in))); }},
    {"with_part", {"word", "k", "part"}, [](Draft& d) { return with_part(d, d.in[2]->type); }},
    {"with_byte", {"word", "k", "byte"}, [](Draft& d) { return with_part(d, Type::U8); }},
    {"pair", {"word", "next", "k"}, byte_pair},
    {"with_pair", {"word", "k", "pair"}, with_pair},
    {"pair_min", {"a", "b"}, [](Draft& d) { return of_halves(d, Op::Min); }},
    {"pair_max", {"a", "b"}, [](Draft& d) { return of_halves(d, Op::Max); }},
    {"pair_small_max", {"a", "b"}, [](Draft& d) { return on_pairs("pair_max", d.in[0], d.in[1]); }},
    {"pair_distance",
     {"a", "b"},
     [](Draft& d) { return on_pairs("pair_max", d.in[0], d.in[1]) - on_pairs("pair_min", d.in[0], d.in[1]); }},
    {"pair_differs",
     {"a", "b"},
     [](Draft& d) { return on_pairs("pair_min", binary(Op::BitXor, d.in[0], d.in[1]), number(Type::U32, 0x10001)); }},
    {"pair_select", {"then", "otherwise", "condition"}, select_halves},
    {"quick_divide", {"a", "b"}, [](Draft& d) { return binary(Op::Divide, d.in[0], d.in[1]); }},
    {"is_settled", {"so_far", "dividend", "quotient"}, [](Draft& d) { return d.in[0]; }},
    {"quick_share", {"a", "b"}, [](Draft& d) { return binary(Op::Divide, d.in[0], d.in[1]); }},
    {"is_share_settled", {"so_far", "dividend", "quotient", "divisor"}, [](Draft& d) { return d.in[0]; }},
    {"count_if", {"count", "truth"}, [](Draft& d) { return binary(Op::Add, d.in[0], d.in[1]); }},
    {"funnel",
     {"low", "high", "shift"},
     [](Draft& d) {
         return cast(Type::U32, right(bit_or(left(cast(Type::U64, d.in[1]), 32), cast(Type::U64, d.in[0])),
                                      cast(Type::U64, d.in[2])));
     }},
    {"quotient",
     {"n", "magic", "shift"},
     [](Draft& d) {
         return cast(Type::I32, right(cast(Type::U64, d.in[0]) * cast(Type::U64, d.in[1]), cast(Type::U64, d.in[2])));
     }},
    {"floor_quotient", {"n", "magic", "shift"}, floor_quotient},
    {"cut_quotient", {"n", "magic", "shift", "divisor"}, cut_quotient},
    {"checked", {"value", "fault", "site"}, checked},
    {"record", {"fault", "site"}, record_fault},
};

} // namespace

Expr routine(std::string_view family, Type type, Type result, Operands operands) {
    return intrinsic(concatenate({family, "_", name_of(type)}), result, std::move(operands));
}

FunctionRef define_routine(const Expr& use, const Var& fault) {
    const std::string_view name = use->text.substr(0, use->text.rfind('_'));
    for (const Family& family : families) {
        if (family.name != name) continue;
        Function function{.name = std::string(use->text), .result = use->type};
        Draft draft{.result = use->type};
        for (size_t k = 0; k < use->operands.size(); k++) {
            const bool is_fault = use->operands[k]->op == Op::Reference;
            function.parameters.push_back(is_fault ? fault
                                                   : local(std::string(family.parameters[k]), use->operands[k]->type));
            draft.in.push_back(is_fault ? reference(fault) : load(function.parameters.back()));
        }
        const Expr value = family.write(draft);
        function.body = std::move(draft.body);
        if (value) function.body.emplace_back(Return{value});
        return std::make_shared<const Function>(std::move(function));
    }
    return {};
}

} // namespace kgenc::ir
