// Numbers as written: how they are read, folded and given a type.
#include "codegen/check/context.hpp"
#include "codegen/ir/arithmetic.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind invalid_number{"invalid-number"};
constexpr DiagnosticKind literal_out_of_range{"literal-out-of-range"};
constexpr DiagnosticKind literal_division_by_zero{"literal-division-by-zero"};
constexpr DiagnosticKind integer_division{"integer-division"};

template <class Number, class Format>
Number read_digits(std::string_view digits, Format format, const syntax::Expr& number, std::string_view range) {
    Number value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, format);
    if (error == std::errc::result_out_of_range)
        fail(literal_out_of_range, number.location, fmt::format("{} does not fit in {}", number.text, range));
    if (error != std::errc() || end != digits.data() + digits.size())
        fail(invalid_number, number.location,
             fmt::format("'{}' is not a number; the suffixes are f, u, l and ul", number.text));
    return value;
}

Value parse_real(std::string_view digits, bool hexadecimal, const syntax::Expr& number) {
    const auto format = hexadecimal ? std::chars_format::hex : std::chars_format::general;
    if (!digits.ends_with('f'))
        return literal_value({.real = read_digits<double>(digits, format, number, "f64"), .is_real = true},
                             number.location);
    digits.remove_suffix(1);
    const auto value = read_digits<float>(digits, format, number, "f32");
    return {constant(Type::F32, from_double(value, Type::F32)), {}, number.location};
}

Value parse_integer(std::string_view digits, int base, const syntax::Expr& number) {
    const std::string_view suffix = digits.substr(digits.find_last_not_of("ul") + 1);
    digits.remove_suffix(suffix.size());
    if (base == 10 && digits.size() > 1 && digits[0] == '0')
        fail(invalid_number, number.location, "there are no octal numbers; leave out the leading 0");
    const Literal literal{.integer = read_digits<uint64_t>(digits, base, number, "64 bits")};
    if (suffix.empty()) return literal_value(literal, number.location);
    const bool is_long = suffix.find('l') != std::string_view::npos;
    const Type type = integer_type(is_long ? 8 : 4, suffix.find('u') == std::string_view::npos);
    if (!fits(literal, type))
        fail(literal_out_of_range, number.location, fmt::format("{} does not fit in {}", number.text, name_of(type)));
    return {cast(type, widest_constant(literal)), {}, number.location};
}

/// Exact, or right in its low 64 bits and flagged.
Wide fold(Op op, Wide a, Wide b, bool& overflowed) {
    const int count = static_cast<int>(b & 63);
    const auto product = [&](Wide factor) {
        Wide result = 0;
        overflowed |= __builtin_mul_overflow(a, factor, &result);
        return result;
    };
    const auto rounds_down = [&] { return a % b != 0 && (a < 0) != (b < 0); };
    switch (op) {
    case Op::Negate: return -a;
    case Op::Complement: return ~a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return product(b);
    case Op::Divide: return a / b;
    case Op::Remainder: return a % b;
    case Op::FloorDivide: return a / b - (rounds_down() ? 1 : 0);
    case Op::Modulo: return a % b + (rounds_down() ? b : 0);
    case Op::ShiftLeft: return product(Wide{1} << count);
    case Op::ShiftRight: return a >> count;
    case Op::RoundShift: return (a + (Wide{1} << count) / 2) >> count;
    case Op::BitAnd: return a & b;
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Equal: return Wide{a == b};
    case Op::NotEqual: return Wide{a != b};
    case Op::Less: return Wide{a < b};
    case Op::LessEqual: return Wide{a <= b};
    case Op::Greater: return Wide{a > b};
    case Op::GreaterEqual: return Wide{a >= b};
    default: throw std::logic_error("not an operation on integer literals");
    }
}

} // namespace

Value literal_value(const Literal& literal, Location location) {
    return {.location = location,
            .open = literal.is_real ? Open::Real : Open::Integer,
            .literal = literal,
            .choices = {literal}};
}

Value parse_number(const syntax::Expr& number) {
    std::string text = number.text;
    for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : 10;
    const std::string_view digits = std::string_view(text).substr(base == 10 ? 0 : 2);
    if (digits.find_first_of(base == 16 ? ".p" : ".ef") != std::string_view::npos && base != 2)
        return parse_real(digits, base == 16, number);
    return parse_integer(digits, base, number);
}

Value fold_integers(Op op, const Literal& left, const Literal& right, Location location) {
    if (is_division(op) && right.integer == 0) fail(literal_division_by_zero, location, "integer division by zero");
    Literal result{.wraps = left.wraps || right.wraps || op == Op::Complement,
                   .overflowed = left.overflowed || right.overflowed,
                   .truncated = left.truncated.file != nullptr ? left.truncated : right.truncated};
    result.integer = fold(op, left.integer, right.integer, result.overflowed);
    if (is_comparison(op)) return {boolean(result.integer != 0), {}, location};
    if (result.integer < INT64_MIN || result.integer > UINT64_MAX) {
        result.overflowed |= !result.wraps;
        result.integer = static_cast<uint64_t>(result.integer);
    }
    if (op == Op::Divide && left.integer % right.integer != 0) result.truncated = location;
    return literal_value(result, location);
}

bool fits(const Literal& literal, Type type) {
    if (!is_float(type)) return !literal.is_real && range_of(type).has(literal.integer);
    const double value = literal.is_real ? literal.real : static_cast<double>(literal.integer);
    return std::isnan(value) || to_double(from_double(value, type), type) == value;
}

Expr widest_constant(const Literal& literal) {
    if (literal.is_real) return constant(Type::F64, from_double(literal.real, Type::F64));
    return constant(fits(literal, Type::I64) ? Type::I64 : Type::U64, {static_cast<uint64_t>(literal.integer)});
}

Expr literal_as(Context& cx, const Value& value, Type type, bool written) {
    const Literal& literal = *value.literal;
    const Expr wide = widest_constant(literal);
    Expr result = cast(type, wide);
    if (is_float(type) && literal.truncated.file != nullptr)
        cx.warn(integer_division, literal.truncated,
                "this division of integers drops the fraction; write one operand as a real, such as 1.0");
    if (literal.overflowed && (!written || is_float(type)))
        fail(literal_out_of_range, value.location, "this value does not fit in 64 bits");
    const bool in_range = is_float(type) ? std::isinf(to_double(result->value, type)) == std::isinf(literal.real)
                                         : literal.wraps || fits(literal, type);
    if (!in_range && !written)
        fail(literal_out_of_range, value.location,
             fmt::format("{} does not fit in {}", to_text(wide->value, wide->type), name_of(type)));
    return result;
}

} // namespace kgenc::checker
