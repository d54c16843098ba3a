#include "codegen/analysis/range.hpp"

#include <algorithm>
#include <array>

namespace kgenc::ir {
namespace {

constexpr Range unknown_truth{0, 1};

Range exactly(Wide value) { return {value, value}; }

Wide magnitude(Range range) { return std::max(range.high, -range.low); }

template <class Operation>
Range corners(Range a, Range b, Operation operation) {
    const auto [low, high] = std::minmax(
        {operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low), operation(a.high, b.high)});
    return {low, high};
}

std::optional<Range> product(Range a, Range b) {
    Wide largest = 0;
    if (__builtin_mul_overflow(magnitude(a), magnitude(b), &largest)) return {};
    return corners(a, b, [](Wide x, Wide y) { return x * y; });
}

Range less_than(Range a, Range b) {
    if (a.high < b.low) return exactly(1);
    return a.low >= b.high ? exactly(0) : unknown_truth;
}

Range opposite(Range truth) { return {1 - truth.high, 1 - truth.low}; }

Range comparison(Op op, Range a, Range b) {
    switch (op) {
    case Op::Less: return less_than(a, b);
    case Op::Greater: return less_than(b, a);
    case Op::LessEqual: return opposite(less_than(b, a));
    case Op::GreaterEqual: return opposite(less_than(a, b));
    case Op::NotEqual: return opposite(comparison(Op::Equal, a, b));
    default: break;
    }
    if (a.high < b.low || b.high < a.low) return exactly(0);
    return a.low == a.high && b.low == b.high ? exactly(1) : unknown_truth;
}

Range division(Op op, Range a, Range b) {
    const Wide most = std::max<Wide>(magnitude(b) - 1, 0);
    if (op == Op::Remainder) return {std::clamp<Wide>(a.low, -most, 0), std::clamp<Wide>(a.high, 0, most)};
    if (op == Op::Modulo) return {std::min<Wide>(b.low + 1, 0), std::max<Wide>(b.high - 1, 0)};
    if (b.low < 0) return {-magnitude(a), magnitude(a)};
    if (b.low == 0) return {std::min<Wide>(a.low, 0), std::max<Wide>(a.high, 0)};
    const bool down = op == Op::FloorDivide;
    return corners(a, b, [&](Wide x, Wide y) { return x / y - (down && x % y < 0 ? 1 : 0); });
}

/// The least 2^k - 1 that is not below `value`.
Wide all_ones(Wide value) {
    Wide ones = 0;
    while (ones < value) ones = 2 * ones + 1;
    return ones;
}

std::optional<Range> bitwise(Op op, Range a, Range b) {
    if (op == Op::BitAnd && a.low >= 0 && b.low >= 0) return Range{0, std::min(a.high, b.high)};
    if (op == Op::BitAnd && (a.low >= 0 || b.low >= 0)) return Range{0, a.low >= 0 ? a.high : b.high};
    if (a.low >= 0 && b.low >= 0) return Range{0, all_ones(std::max(a.high, b.high))};
    const Wide ones = all_ones(std::max({a.high, b.high, -1 - a.low, -1 - b.low}));
    return Range{-1 - ones, ones};
}

std::optional<Range> shift(Op op, Type type, Range a, Range count) {
    const Range valid{0, bits_of(type) - 1};
    if (!count.within(valid)) count = valid;
    if (op == Op::ShiftLeft) return product(a, {Wide{1} << count.low, Wide{1} << count.high});
    const bool rounds = op == Op::RoundShift;
    return corners(a, count, [&](Wide x, Wide n) { return (x + (rounds ? (Wide{1} << n) / 2 : 0)) >> n; });
}

std::optional<Range> of_two(Op op, Type type, Range a, Range b) {
    if (is_comparison(op)) return comparison(op, a, b);
    if (is_division(op)) return division(op, a, b);
    switch (op) {
    case Op::Add: return Range{a.low + b.low, a.high + b.high};
    case Op::Subtract: return Range{a.low - b.high, a.high - b.low};
    case Op::Multiply: return product(a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::RoundShift: return shift(op, type, a, b);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise(op, a, b);
    case Op::And:
    case Op::Min: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Or:
    case Op::Max: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Inside: return a.low >= 0 && a.high < b.low ? exactly(1) : unknown_truth;
    default: return {};
    }
}

std::optional<Range> of_one(Op op, Type type, Range a) {
    const Range whole = range_of(type);
    switch (op) {
    case Op::Cast: return type == Type::Bool ? comparison(Op::NotEqual, a, exactly(0)) : a;
    case Op::Saturate:
        return Range{std::clamp(a.low, whole.low, whole.high), std::clamp(a.high, whole.low, whole.high)};
    case Op::Negate: return Range{-a.high, -a.low};
    case Op::Not: return opposite(a);
    case Op::Abs: return Range{std::max({Wide{0}, a.low, -a.high}), magnitude(a)};
    case Op::Popcount:
    case Op::LeadingZeros: return Range{0, 64};
    default: return {};
    }
}

Wide value_of(Scalar value, Type type) { return is_signed(type) ? Wide{value.integer()} : Wide{value.bits}; }

} // namespace

bool Range::fits(Type type) const { return within(range_of(type)); }

Range range_of(Type type) {
    static constexpr auto ranges = [] {
        std::array<Range, static_cast<size_t>(Type::Void) + 1> all{unknown_truth};
        for (size_t k = 1; k < all.size(); k++) {
            const Wide count = Wide{1} << bits_of(static_cast<Type>(k)), half = count >> 1;
            all[k] = is_signed(static_cast<Type>(k)) ? Range{-half, half - 1} : Range{0, count - 1};
        }
        return all;
    }();
    return ranges[static_cast<size_t>(std::min(type, Type::Void))];
}

void Ranges::assume(const Var& variable, Range range) { variables[variable] = range; }

Range Ranges::of_variable(const Expr& load) const {
    const Variable& variable = *load->variable;
    if (const Range* found = variables.find(load->variable)) return *found;
    if (variable.limit != 0) return {0, variable.limit};
    return variable.storage == Storage::Size ? Range{0, largest_size} : range_of(load->type);
}

std::optional<Range> Ranges::unwrapped(const Expr& expr) {
    constexpr Wide largest_group = 1024, largest_grid = INT32_MAX;
    const Operands& operands = expr->operands;
    switch (expr->op) {
    case Op::Constant: return exactly(value_of(expr->value, expr->type));
    case Op::Load: return of_variable(expr);
    case Op::Select: {
        const Range a = of(operands[1]), b = of(operands[2]);
        return Range{std::min(a.low, b.low), std::max(a.high, b.high)};
    }
    case Op::ThreadIndex: return Range{0, largest_group - 1};
    case Op::GroupSize: return Range{1, largest_group};
    case Op::GroupIndex:
    case Op::GroupCount: return Range{0, largest_grid};
    case Op::Shuffle: return of(operands[0]);
    case Op::Misalignment: return Range{0, 15};
    case Op::Intrinsic:
        if (expr->text == "signed_byte_i32") return range_of(Type::I8);
        return expr->text == "one_lane" || expr->text == "between" ? std::optional(of(operands[0])) : std::nullopt;
    case Op::Call:
    case Op::Math: return {};
    default: break;
    }
    if (operands.empty() || is_float(operands[0]->type) || takes_place(expr->op)) return {};
    if (operands.size() == 1) return of_one(expr->op, expr->type, of(operands[0]));
    return of_two(expr->op, expr->type, of(operands[0]), of(operands[1]));
}

Range Ranges::of(const Expr& expr) {
    if (expr->op == Op::Constant && is_integer(expr->type)) return exactly(value_of(expr->value, expr->type));
    const auto in_type = [&](const Range& ideal) {
        const Range range = range_of(expr->type);
        if (ideal.within(range)) return ideal;
        if (!expr->exact || (expr->op == Op::ShiftLeft && is_unsigned(expr->type))) return range; // it may lose bits
        return Range{std::clamp(ideal.low, range.low, range.high), std::clamp(ideal.high, range.low, range.high)};
    };
    if (expr->op == Op::Load) return in_type(of_variable(expr));
    if (const size_t* number = numbers.find(expr)) return cache[*number].second;
    const auto ideal = unwrapped(expr);
    const Range range = ideal ? in_type(*ideal) : range_of(expr->type);
    numbers[expr] = cache.size();
    cache.emplace_back(expr, range);
    return range;
}

bool Ranges::is_exact(const Expr& expr) {
    if (expr->exact) return true;
    const Op op = expr->op;
    if (is_division(op)) {
        const Range divisor = of(expr->operands[1]);
        return !divisor.has(0) && !(divisor.has(-1) && of(expr->operands[0]).has(range_of(expr->type).low));
    }
    if (op >= Op::ShiftLeft && op <= Op::RoundShift) {
        if (!of(expr->operands[1]).within({0, bits_of(expr->type) - 1})) return false;
        // C leaves a left shift of a negative number undefined.
        if (op == Op::ShiftLeft && of(expr->operands[0]).low < 0) return false;
        if (op != Op::ShiftLeft || is_unsigned(expr->type)) return true;
    }
    const auto ideal = unwrapped(expr);
    return ideal && ideal->fits(expr->type);
}

} // namespace kgenc::ir
