#include "codegen/analysis/prover/integer_ops.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

using ir::Op;

bool is_power_of_two(Wide value) { return value > 0 && (value & (value - 1)) == 0; }

Linear opaque(Terms& terms, Op op, ir::Type type, const std::vector<Linear>& operands, Interval range) {
    return terms.opaque(op, type, operands, range, [](const Linear&) { return truth(true); });
}

/// `test ? then() : otherwise()`, making only the atoms that are needed.
Linear by_cases(Terms& terms, const Formula& test, ir::Callback<Linear()> then, ir::Callback<Linear()> otherwise) {
    const Formula open = terms.simplified(test);
    if (open.is_true()) return then();
    if (open.is_false()) return otherwise();
    const Linear first = then();
    return terms.choice(open, first, otherwise());
}

/// Takes whole turns of a ring out of a by-value offset, so that `mod(i + shift, n)` stays exact however large the
/// shift.
Linear within_a_turn(Terms& terms, const Linear& value, const Linear& size) {
    if (const auto id = value.lone_atom(); id && terms[*id].kind == Atom::Kind::Wrap) {
        const Linear& plain = terms[*id].operands[0];
        const Linear nearer = within_a_turn(terms, plain, size);
        return nearer == plain ? value : terms.choice(terms[*id].exact_when, nearer, value);
    }
    Linear offset;
    for (const Term& term : value.terms)
        if (const Atom& atom = terms[term.atom]; atom.traits.known_at_launch() && !atom.is_size())
            offset = offset + Linear::of(term.atom) * term.factor;
    return offset.is_constant() ? value : value - offset + terms.modulo(offset, size);
}

Linear ring_position(Terms& terms, const Linear& value, const Linear& size) {
    const Traits traits = terms.traits(value);
    const bool turns =
        !size.is_constant() && terms.traits(size).known_at_launch() && traits.affine() && !traits.known_at_launch();
    return terms.modulo(turns ? within_a_turn(terms, value, size) : value, size);
}

/// By a divisor that is not negative.
Linear divide_by_size(Terms& terms, Op op, const Linear& value, const Linear& divisor) {
    if (op == Op::FloorDivide) return terms.quotient(value, divisor);
    if (op == Op::Modulo) return ring_position(terms, value, divisor);
    const Op rounding_down = op == Op::Divide ? Op::FloorDivide : Op::Modulo;
    return by_cases(
        terms, at_least(value, 0), [&] { return divide_by_size(terms, rounding_down, value, divisor); },
        [&] { return -divide_by_size(terms, rounding_down, -value, divisor); });
}

Linear divide(Terms& terms, Op op, const Linear& value, const Linear& divisor) {
    const auto by_negative = [&] {
        if (op == Op::FloorDivide) return divide_by_size(terms, op, -value, -divisor);
        if (op == Op::Modulo) return -divide_by_size(terms, op, -value, -divisor);
        return divide_by_size(terms, op, value, -divisor) * (op == Op::Divide ? -1 : 1);
    };
    return by_cases(
        terms, at_least(divisor, 0), [&] { return divide_by_size(terms, op, value, divisor); }, by_negative);
}

Linear shift(Terms& terms, Op op, ir::Type type, const Linear& value, const Linear& count) {
    const int width = ir::bits_of(type);
    if (!count.is_constant() || (op == Op::RoundShift && (count.constant < 1 || count.constant >= width))) {
        const Interval values = terms.range(value);
        const Interval shrunk{std::min<Wide>(values.low, 0), std::max<Wide>(values.high, 0)};
        return opaque(terms, op, type, {value, count}, op == Op::ShiftRight ? shrunk : range_of(type));
    }
    const Wide scale = power_of_two(static_cast<int>(count.constant & (width - 1)));
    if (op == Op::ShiftLeft) return value * scale;
    return terms.quotient(op == Op::RoundShift ? value + scale / 2 : value, scale);
}

/// `value & mask`, if the mask is one run of bits.
std::optional<Linear> masked(Terms& terms, const Linear& value, Wide mask) {
    if (mask == 0) return 0;
    const Wide lowest = mask & -mask, above = mask + lowest;
    if (above != 0 && !is_power_of_two(above)) return {};
    if (above == 0) return terms.quotient(value, lowest) * lowest;
    return terms.modulo(terms.quotient(value, lowest), above / lowest) * lowest;
}

Linear bitwise(Terms& terms, Op op, ir::Type type, Linear left, Linear right) {
    if (left.is_constant()) std::swap(left, right);
    // A chessboard's colour: the last bit of `x ^ y` is that of `x + y`.
    if (const auto id = left.lone_atom(); id && op == Op::BitAnd && right == 1 && terms[*id].op == Op::BitXor)
        return terms.modulo(terms[*id].operands[0] + terms[*id].operands[1], 2);
    const Interval a = terms.range(left), b = terms.range(right);
    // The linear forms of `|` and `^` have poor ranges, which is all that is wanted of data.
    if (right.is_constant() && (op == Op::BitAnd || !terms.traits(left).data)) {
        if (const auto common = masked(terms, left, right.constant))
            return op == Op::BitAnd ? *common : left + right - *common * (op == Op::BitOr ? 1 : 2);
    }
    Interval range = range_of(type);
    if (op == Op::BitAnd) {
        for (const Interval& side : {a, b})
            if (side.low >= 0) range = {0, std::min(range.high, side.high)};
        return terms.opaque(op, type, {left, right}, range, [&](const Linear& self) {
            return (between(self, 0, left) || less(left, 0)) && (between(self, 0, right) || less(right, 0));
        });
    }
    if (a.low >= 0 && b.low >= 0) {
        Wide ones = 0;
        while (ones < std::max(a.high, b.high)) ones = 2 * ones + 1;
        range = {0, std::min(ones, range.high)};
    }
    return opaque(terms, op, type, {left, right}, range);
}

} // namespace

bool is_ring_operation(Op op) { return op == Op::Negate || op == Op::Add || op == Op::Subtract || op == Op::Multiply; }

Linear integer_operation(Terms& terms, Op op, ir::Type type, const std::vector<Linear>& operands) {
    const Linear &left = operands.front(), &right = operands.back();
    switch (op) {
    case Op::Negate: return -left;
    case Op::Complement: return (ir::is_signed(type) ? -1 : range_of(type).high) - left;
    case Op::Add: return left + right;
    case Op::Subtract: return left - right;
    case Op::Multiply: return terms.product(left, right);
    case Op::Divide:
    case Op::Remainder:
    case Op::FloorDivide:
    case Op::Modulo: return divide(terms, op, left, right);
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::RoundShift: return shift(terms, op, type, left, right);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise(terms, op, type, left, right);
    case Op::Min: return terms.minimum(left, right);
    case Op::Max: return terms.maximum(left, right);
    case Op::Abs: return terms.maximum(left, -left);
    case Op::Popcount:
    case Op::LeadingZeros: return opaque(terms, op, type, operands, {0, ir::bits_of(type)});
    default: throw TooComplex{};
    }
}

Formula comparison(Op op, const Linear& left, const Linear& right) {
    switch (op) {
    case Op::Equal: return equal(left, right);
    case Op::NotEqual: return unequal(left, right);
    case Op::Less: return less(left, right);
    case Op::LessEqual: return at_most(left, right);
    case Op::Greater: return !at_most(left, right);
    default: return at_least(left, right);
    }
}

Linear through_border(Terms& terms, ir::Border border, const Linear& index, const Linear& size) {
    const Linear last = size - 1;
    if (border == ir::Border::Clamp) return terms.minimum(terms.maximum(index, 0), last);
    if (border == ir::Border::Wrap) return ring_position(terms, index, size);
    const Linear place = ring_position(terms, index, last * 2);
    return terms.minimum(place, last * 2 - place);
}

} // namespace kgenc::prover
