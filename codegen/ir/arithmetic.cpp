#include "codegen/ir/arithmetic.hpp"

#include "parser/diagnostic.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace kgenc::ir {
namespace {

static_assert(std::endian::native == std::endian::little, "a Scalar's low bytes are its bytes in memory");

template <class T>
T get(Scalar value) {
    if constexpr (std::is_same_v<T, float>)
        return std::bit_cast<float>(static_cast<uint32_t>(value.bits));
    else if constexpr (std::is_same_v<T, double>)
        return std::bit_cast<double>(value.bits);
    else
        return static_cast<T>(value.bits);
}

template <class T>
Scalar put(T value) {
    if constexpr (std::is_same_v<T, float>)
        return {std::bit_cast<uint32_t>(value)};
    else if constexpr (std::is_same_v<T, double>)
        return {std::bit_cast<uint64_t>(value)};
    else
        return {static_cast<uint64_t>(value)};
}

/// Keeps the bits that the type has, and extends them as a Scalar does.
inline Scalar wrap(uint64_t bits, Type type) {
    switch (type) {
    case Type::Bool: return put(static_cast<uint8_t>(bits) != 0);
    case Type::I8: return put(static_cast<int8_t>(bits));
    case Type::I16: return put(static_cast<int16_t>(bits));
    case Type::I32: return put(static_cast<int32_t>(bits));
    case Type::U8: return put(static_cast<uint8_t>(bits));
    case Type::U16:
    case Type::F16:
    case Type::BF16: return put(static_cast<uint16_t>(bits));
    case Type::U32:
    case Type::F32: return put(static_cast<uint32_t>(bits));
    default: return {bits};
    }
}

constexpr uint64_t half_sign = 0x8000;

Scalar round_to_half(double value, Type type) {
    const int fraction_bits = type == Type::F16 ? 10 : 7;
    const int least_exponent = type == Type::F16 ? -14 : -126;
    const uint64_t infinity = type == Type::F16 ? 0x7c00 : 0x7f80;
    const uint64_t sign = std::signbit(value) ? half_sign : 0;
    if (std::isnan(value)) return {sign | infinity | (uint64_t{1} << (fraction_bits - 1))};
    if (std::isinf(value)) return {sign | infinity};
    const int exponent = value == 0 ? least_exponent : std::max(std::ilogb(value), least_exponent);
    const auto units = static_cast<uint64_t>(std::rint(std::ldexp(std::fabs(value), fraction_bits - exponent)));
    // The leading bit of `units`, and any carry out of it, add to the exponent field.
    return {sign | std::min((static_cast<uint64_t>(exponent - least_exponent) << fraction_bits) + units, infinity)};
}

float widen_f16(uint64_t bits) {
    constexpr uint32_t infinity = 0x7c00;
    const auto magnitude = static_cast<uint32_t>(bits & ~half_sign);
    const float value = magnitude >= infinity ? std::bit_cast<float>(0x7f800000 | (magnitude << 13))
                                              : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
    return (bits & half_sign) != 0 ? -value : value;
}

inline double widen(Scalar value, Type from) {
    switch (from) {
    case Type::F16: return widen_f16(value.bits);
    case Type::BF16: return get<float>({value.bits << 16});
    case Type::F32: return get<float>(value);
    case Type::F64: return get<double>(value);
    default: return is_signed(from) ? static_cast<double>(value.integer()) : static_cast<double>(value.bits);
    }
}

/// Rounds to odd, so that a second rounding to a much narrower type gives what one rounding would.
double widen_to_odd(Scalar value, Type from) {
    const bool negative = is_signed(from) && value.integer() < 0;
    uint64_t magnitude = negative ? 0 - value.bits : value.bits;
    constexpr uint64_t dropped = (1 << 11) - 1;
    if (magnitude >> 53 != 0 && (magnitude & dropped) != 0) magnitude = (magnitude & ~dropped) | (dropped + 1);
    return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

Scalar truncate(double value, Type to) {
    if (std::isnan(value)) return {};
    if (value <= widen(lowest(to), to)) return lowest(to);
    if (value >= widen(highest(to), to)) return highest(to);
    return is_signed(to) ? put(static_cast<int64_t>(value)) : put(static_cast<uint64_t>(value));
}

inline Scalar narrow(double value, Type to) {
    if (to == Type::F64) return put(value);
    if (to == Type::F32) return put(static_cast<float>(value));
    if (to == Type::Bool) return put(value != 0);
    return is_half(to) ? round_to_half(value, to) : truncate(value, to);
}

inline Scalar cast(Scalar value, Type from, Type to) {
    if (from == to) return value;
    if (is_float(from) || to == Type::F64) return narrow(widen(value, from), to);
    if (is_float(to)) return narrow(widen_to_odd(value, from), to);
    return to == Type::Bool ? put(value.bits != 0) : wrap(value.bits, to);
}

Scalar saturate(Scalar value, Type from, Type to) {
    if (is_float(from)) return cast(value, from, to);
    if (is_signed(from) && value.integer() < 0) return put(std::max(value.integer(), lowest(to).integer()));
    return {std::min(value.bits, highest(to).bits)};
}

template <Type from, Type to>
Operation conversion(Op op) {
    if constexpr (is_integer(to) && is_integer(from)) {
        if (op == Op::Saturate) return [](Scalar a, Scalar, Scalar) { return saturate(a, from, to); };
    }
    if constexpr (from == Type::U64) {
        if (op == Op::Bitcast) return [](Scalar a, Scalar, Scalar) { return wrap(a.bits, to); };
    }
    return [](Scalar a, Scalar, Scalar) { return cast(a, from, to); };
}

template <Type from>
Operation conversion_from(Op op, Type to) {
    constexpr auto table = []<size_t... type>(std::index_sequence<type...>) {
        return std::array{&conversion<from, static_cast<Type>(type)>...};
    }(std::make_index_sequence<static_cast<size_t>(Type::Void)>());
    return table.at(static_cast<size_t>(to))(op);
}

/// A Scalar is already extended, so every integer converts as I64 or U64 does.
Operation find_conversion(Op op, Type from, Type to) {
    switch (op == Op::Bitcast ? Type::U64 : from) {
    case Type::F16: return conversion_from<Type::F16>(op, to);
    case Type::BF16: return conversion_from<Type::BF16>(op, to);
    case Type::F32: return conversion_from<Type::F32>(op, to);
    case Type::F64: return conversion_from<Type::F64>(op, to);
    case Type::U64: return conversion_from<Type::U64>(op, to);
    default: return conversion_from<Type::I64>(op, to);
    }
}

/// An Operation whose first two operands, read as `T`, are `x` and `y`.
#define OPERATION(...)                                                                                                 \
    [](Scalar a, Scalar b, Scalar) {                                                                                   \
        [[maybe_unused]] const T x = get<T>(a), y = get<T>(b);                                                         \
        return __VA_ARGS__;                                                                                            \
    }

template <class T>
Operation comparison(Op op) {
    switch (op) {
    case Op::Equal: return OPERATION(put(x == y));
    case Op::NotEqual: return OPERATION(put(x != y));
    case Op::Less: return OPERATION(put(x < y));
    case Op::LessEqual: return OPERATION(put(x <= y));
    case Op::Greater: return OPERATION(put(x > y));
    case Op::GreaterEqual: return OPERATION(put(x >= y));
    default: return nullptr;
    }
}

/// Of -0 and +0, the first counts as less.
bool first_is_least(double x, double y) { return std::isnan(x) || x < y || (x == y && std::signbit(x)); }

template <Type type>
Operation float_extreme(Op op) {
    if (op == Op::Min)
        return [](Scalar a, Scalar b, Scalar) { return first_is_least(widen(a, type), widen(b, type)) ? a : b; };
    if (op == Op::Max)
        return [](Scalar a, Scalar b, Scalar) { return first_is_least(-widen(a, type), -widen(b, type)) ? a : b; };
    return nullptr;
}

template <class T, Type type>
Operation float_operation(Op op) {
    switch (op) {
    case Op::Negate: return OPERATION(put(-x));
    case Op::Add: return OPERATION(put(x + y));
    case Op::Subtract: return OPERATION(put(x - y));
    case Op::Multiply: return OPERATION(put(x * y));
    case Op::Divide: return OPERATION(put(x / y));
    case Op::Abs: return OPERATION(put(std::fabs(x)));
    case Op::IsNan: return OPERATION(put(std::isnan(x)));
    case Op::IsInf: return OPERATION(put(std::isinf(x)));
    case Op::IsFinite: return OPERATION(put(std::isfinite(x)));
    default: return is_comparison(op) ? comparison<T>(op) : float_extreme<type>(op);
    }
}

template <class T>
Scalar wrapped(uint64_t bits) {
    return put(static_cast<T>(bits));
}

template <class T>
T quotient(T x, T y) {
    if (y == 0) return 0;
    return std::cmp_equal(y, -1) ? static_cast<T>(0 - static_cast<uint64_t>(x)) : x / y;
}

template <class T>
T rest(T x, T y) {
    return y == 0 || std::cmp_equal(y, -1) ? 0 : x % y;
}

template <class T>
bool rounded_up(T x, T y) {
    return rest(x, y) != 0 && std::cmp_less(x, 0) != std::cmp_less(y, 0);
}

template <class T>
unsigned shift_count(T count) {
    return static_cast<unsigned>(count) % (8 * sizeof(T));
}

template <class T>
T round_shift(T x, unsigned count) {
    return count == 0 ? x : (x >> count) + ((x >> (count - 1)) & 1);
}

template <class T>
Operation integer_operation(Op op) {
    switch (op) {
    case Op::Negate: return OPERATION(wrapped<T>(0 - a.bits));
    case Op::Complement: return OPERATION(wrapped<T>(~a.bits));
    case Op::Add: return OPERATION(wrapped<T>(a.bits + b.bits));
    case Op::Subtract: return OPERATION(wrapped<T>(a.bits - b.bits));
    case Op::Multiply: return OPERATION(wrapped<T>(a.bits * b.bits));
    case Op::Divide: return OPERATION(put(quotient(x, y)));
    case Op::Remainder: return OPERATION(put(rest(x, y)));
    case Op::FloorDivide: return OPERATION(put(rounded_up(x, y) ? quotient(x, y) - 1 : quotient(x, y)));
    case Op::Modulo: return OPERATION(put(rounded_up(x, y) ? rest(x, y) + y : rest(x, y)));
    case Op::ShiftLeft: return OPERATION(wrapped<T>(a.bits << shift_count(y)));
    case Op::ShiftRight: return OPERATION(put(x >> shift_count(y)));
    case Op::RoundShift: return OPERATION(put(round_shift(x, shift_count(y))));
    case Op::BitAnd: return OPERATION(put(x & y));
    case Op::BitOr: return OPERATION(put(x | y));
    case Op::BitXor: return OPERATION(put(x ^ y));
    case Op::Not: return OPERATION(put(x == 0));
    case Op::And: return OPERATION(put(x != 0 && y != 0));
    case Op::Or: return OPERATION(put(x != 0 || y != 0));
    case Op::Min: return OPERATION(x < y ? a : b);
    case Op::Max: return OPERATION(x > y ? a : b);
    case Op::Abs: return OPERATION(std::cmp_less(x, 0) ? wrapped<T>(0 - a.bits) : a);
    default: return comparison<T>(op);
    }
}

template <class T>
Operation bit_count(Op op) {
    if (op == Op::Popcount) return OPERATION(put(std::popcount(x)));
    return OPERATION(put(std::countl_zero(x)));
}

#undef OPERATION

Operation find_bit_count(Op op, Type type) {
    switch (bytes_of(type)) {
    case 1: return bit_count<uint8_t>(op);
    case 2: return bit_count<uint16_t>(op);
    case 4: return bit_count<uint32_t>(op);
    default: return bit_count<uint64_t>(op);
    }
}

Operation find_operator(Op op, Type type) {
    switch (type) {
    case Type::F16: return float_extreme<Type::F16>(op);
    case Type::BF16: return float_extreme<Type::BF16>(op);
    case Type::F32: return float_operation<float, Type::F32>(op);
    case Type::F64: return float_operation<double, Type::F64>(op);
    case Type::I64: return integer_operation<int64_t>(op);
    case Type::U32: return integer_operation<uint32_t>(op);
    case Type::U64: return integer_operation<uint64_t>(op);
    default: return integer_operation<int32_t>(op);
    }
}

// One row a function: name, arity, ulp, and its value for operands x, y and z of type T. An inexact f32 function is
// computed in f64, so that its result hardly depends on the C library.
#define MATH_FUNCTIONS(ROW)                                                                                            \
    ROW(acos, 1, 4, T(::acos(wide)))                                                                                   \
    ROW(acosh, 1, 5, T(::acosh(wide)))                                                                                 \
    ROW(asin, 1, 4, T(::asin(wide)))                                                                                   \
    ROW(asinh, 1, 5, T(::asinh(wide)))                                                                                 \
    ROW(atan, 1, 5, T(::atan(wide)))                                                                                   \
    ROW(atan2, 2, 6, T(::atan2(wide, y)))                                                                              \
    ROW(atanh, 1, 5, T(::atanh(wide)))                                                                                 \
    ROW(cbrt, 1, 2, T(::cbrtl(wide)))                                                                                  \
    ROW(ceil, 1, 0, std::ceil(x))                                                                                      \
    ROW(copysign, 2, 0, std::copysign(x, y))                                                                           \
    ROW(cos, 1, 4, T(::cos(wide)))                                                                                     \
    ROW(cosh, 1, 5, T(::cosh(wide)))                                                                                   \
    ROW(erf, 1, 16, T(::erf(wide)))                                                                                    \
    ROW(erfc, 1, 16, T(::erfc(wide)))                                                                                  \
    ROW(exp, 1, 3, T(::exp(wide)))                                                                                     \
    ROW(exp2, 1, 3, T(::exp2(wide)))                                                                                   \
    ROW(expm1, 1, 3, T(::expm1(wide)))                                                                                 \
    ROW(fabs, 1, 0, std::fabs(x))                                                                                      \
    ROW(fdim, 2, 0, std::fdim(x, y))                                                                                   \
    ROW(floor, 1, 0, std::floor(x))                                                                                    \
    ROW(fma, 3, 0, std::fma(x, y, z))                                                                                  \
    ROW(fmax, 2, 0, std::isnan(x) || y > x ? y : x)                                                                    \
    ROW(fmin, 2, 0, std::isnan(x) || y < x ? y : x)                                                                    \
    ROW(fmod, 2, 0, std::fmod(x, y))                                                                                   \
    ROW(hypot, 2, 4, T(::hypot(wide, y)))                                                                              \
    ROW(ilogb, 1, 0, std::isnan(x) || x == 0 ? INT32_MIN : std::ilogb(x))                                              \
    ROW(ldexp, 2, 0, std::ldexp(x, get<int32_t>(b)))                                                                   \
    ROW(lgamma, 1, 16, T(::lgamma(wide)))                                                                              \
    ROW(log, 1, 3, T(::log(wide)))                                                                                     \
    ROW(log10, 1, 3, T(::log10(wide)))                                                                                 \
    ROW(log1p, 1, 3, T(::log1p(wide)))                                                                                 \
    ROW(log2, 1, 3, T(::log2(wide)))                                                                                   \
    ROW(logb, 1, 0, std::logb(x))                                                                                      \
    ROW(nextafter, 2, 0, std::nextafter(x, y))                                                                         \
    ROW(pow, 2, 16, T(::pow(wide, y)))                                                                                 \
    ROW(remainder, 2, 0, std::remainder(x, y))                                                                         \
    ROW(rint, 1, 0, std::rint(x))                                                                                      \
    ROW(round, 1, 0, std::round(x))                                                                                    \
    ROW(rsqrt, 1, 2, T(1 / ::sqrt(wide)))                                                                              \
    ROW(sin, 1, 4, T(::sin(wide)))                                                                                     \
    ROW(sinh, 1, 5, T(::sinh(wide)))                                                                                   \
    ROW(sqrt, 1, 3, std::sqrt(x))                                                                                      \
    ROW(tan, 1, 5, T(::tan(wide)))                                                                                     \
    ROW(tanh, 1, 5, T(::tanh(wide)))                                                                                   \
    ROW(tgamma, 1, 16, T(::tgamma(wide)))                                                                              \
    ROW(trunc, 1, 0, std::trunc(x))

#define DESCRIPTION(name, arity, ulp, value) MathFunction{#name, arity, ulp},
constexpr std::array math_table{MATH_FUNCTIONS(DESCRIPTION)};

#define IMPLEMENTATION(name, arity, ulp, value)                                                                        \
    [](Scalar a, Scalar b, Scalar c) {                                                                                 \
        [[maybe_unused]] const T x = get<T>(a), y = get<T>(b), z = get<T>(c);                                          \
        [[maybe_unused]] const double wide = x;                                                                        \
        return put(value);                                                                                             \
    },
template <class T>
Operation math_operation(const MathFunction& function) {
    static constexpr std::array<Operation, math_table.size()> operations{MATH_FUNCTIONS(IMPLEMENTATION)};
    return operations[&function - math_table.data()];
}

template <class... Format>
std::string number_text(Format... format) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), format...).ptr};
}

std::string half_text(Scalar value, Type type) {
    for (int digits = 1;; ++digits) {
        const std::string text = number_text(widen(value, type), std::chars_format::general, digits);
        double read = 0;
        std::from_chars(text.data(), text.data() + text.size(), read);
        if (round_to_half(read, type) == value) return number_text(read);
    }
}

} // namespace

std::span<const MathFunction> math_functions() { return math_table; }

const MathFunction* find_math_function(std::string_view name) {
    for (const MathFunction& function : math_table)
        if (name.starts_with(function.name[0]) && function.name == name) return &function;
    return nullptr;
}

Operation find_operation(Op op, Type result, Type operand, std::string_view math) {
    if (op == Op::Cast || op == Op::Bitcast || op == Op::Saturate) return find_conversion(op, operand, result);
    if (op == Op::Popcount || op == Op::LeadingZeros) return find_bit_count(op, operand);
    if (op == Op::Math) {
        const MathFunction* function = find_math_function(math);
        ensure(function != nullptr, "there is no such maths function");
        return operand == Type::F32 ? math_operation<float>(*function) : math_operation<double>(*function);
    }
    const Operation operation = find_operator(op, operand);
    ensure(operation != nullptr, "an operation is applied to a type that does not have it");
    return operation;
}

Scalar convert(Scalar value, Type from, Type to) { return cast(value, from, to); }
Scalar from_integer(int64_t value, Type to) { return convert(put(value), Type::I64, to); }
Scalar from_double(double value, Type to) { return narrow(value, to); }
double to_double(Scalar value, Type from) { return widen(value, from); }

Scalar lowest(Type type) {
    if (is_float(type)) return narrow(-widen(highest(type), type), type);
    return {is_signed(type) ? ~highest(type).bits : 0};
}

Scalar highest(Type type) {
    switch (type) {
    case Type::Bool: return {1};
    case Type::F16: return {0x7bff};
    case Type::BF16: return {0x7f7f};
    case Type::F32: return put(std::numeric_limits<float>::max());
    case Type::F64: return put(std::numeric_limits<double>::max());
    default: return {~uint64_t{0} >> (64 - bits_of(type) + (is_signed(type) ? 1 : 0))};
    }
}

Scalar read_scalar(const void* memory, Type type) {
    uint64_t bits = 0;
    std::memcpy(&bits, memory, bytes_of(type));
    return wrap(bits, type);
}

void write_scalar(void* memory, Scalar value, Type type) { std::memcpy(memory, &value.bits, bytes_of(type)); }

std::string to_text(Scalar value, Type type) {
    if (type == Type::Bool) return value.bits != 0 ? "true" : "false";
    if (is_integer(type)) return is_signed(type) ? number_text(value.integer()) : number_text(value.bits);
    if (std::isnan(widen(value, type))) return "nan";
    if (is_half(type)) return half_text(value, type);
    return type == Type::F32 ? number_text(get<float>(value)) : number_text(get<double>(value));
}

} // namespace kgenc::ir
