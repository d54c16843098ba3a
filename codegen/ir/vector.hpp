#pragma once
// The types of vectors, which only the lanes pass makes. They are values of Type beyond those that it lists, so every
// test such as `is_integer` is false for them, and other passes leave their operations alone. `bytes_of` gives 0.
#include "codegen/ir/type.hpp"

#include <bit>

namespace kgenc::ir {

/// No machine's vector register is wider. The real width is known only to the C compiler.
constexpr int widest_register = 64;

/// As many elements as a register has lanes of `lane_bytes`, which is no less than an element's size.
constexpr Type vector_of(Type element, int lane_bytes) {
    return static_cast<Type>(static_cast<int>(element) | (std::countr_zero(static_cast<unsigned>(lane_bytes)) + 1)
                                                             << 4);
}
constexpr bool is_vector(Type type) { return type > Type::Void; }
constexpr Type element_of(Type vector) { return static_cast<Type>(static_cast<int>(vector) & 15); }
constexpr int lane_bytes_of(Type vector) { return 1 << ((static_cast<int>(vector) >> 4) - 1); }

/// "f32v" fills a register, "f32h" half of one, "u8q" a quarter and "u8e" an eighth.
inline std::string vector_name(Type vector) {
    const int fraction = lane_bytes_of(vector) / bytes_of(element_of(vector));
    return std::string(name_of(element_of(vector))) + "vhqe"[std::countr_zero(static_cast<unsigned>(fraction))];
}

} // namespace kgenc::ir
