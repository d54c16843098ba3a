#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace kgenc::ir {

/// The language's `index` is I64 here; a pass narrows it where value ranges allow.
enum class Type : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Void };

constexpr bool is_signed(Type type) { return type >= Type::I8 && type <= Type::I64; }
constexpr bool is_unsigned(Type type) { return type >= Type::U8 && type <= Type::U64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return type >= Type::F16 && type <= Type::F64; }
constexpr bool is_half(Type type) { return type == Type::F16 || type == Type::BF16; }

/// As the language spells it.
std::string_view name_of(Type type);
inline constexpr uint8_t type_bytes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
/// 0 for Void and for vectors.
constexpr int bytes_of(Type type) { return type < Type::Void ? type_bytes[static_cast<int>(type)] : 0; }
constexpr int bits_of(Type type) { return 8 * bytes_of(type); }
Type integer_type(int bytes, bool has_sign);
/// I32 for bool and narrow integers, F32 for halves, else the type itself.
Type computing_type(Type type);

/// A value of a type known from elsewhere: its bits in memory, sign-extended if it is a signed integer, else
/// zero-extended. A bool is 0 or 1.
struct Scalar {
    uint64_t bits = 0;

    int64_t integer() const { return static_cast<int64_t>(bits); }
    bool operator==(const Scalar&) const = default;
};

} // namespace kgenc::ir
