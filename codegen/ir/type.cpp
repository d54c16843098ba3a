#include "codegen/ir/type.hpp"

#include <bit>

namespace kgenc::ir {

std::string_view name_of(Type type) {
    static constexpr std::string_view names[] = {"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                                 "u32",  "u64", "f16", "bf16", "f32", "f64", "void"};
    return names[static_cast<int>(type)];
}

Type integer_type(int bytes, bool has_sign) {
    return static_cast<Type>(static_cast<int>(has_sign ? Type::I8 : Type::U8) +
                             std::countr_zero(static_cast<unsigned>(bytes)));
}

Type computing_type(Type type) {
    if (is_half(type)) return Type::F32;
    return type != Type::Void && bytes_of(type) < 4 ? Type::I32 : type;
}

} // namespace kgenc::ir
