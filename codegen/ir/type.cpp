#include "codegen/ir/type.hpp"

#include "codegen/ir/vector.hpp"

#include <bit>

namespace kgenc::ir {
namespace {

struct TypeInfo {
    std::string_view name;
    int bytes;
};
constexpr TypeInfo types[] = {{"bool", 1}, {"i8", 1},  {"i16", 2}, {"i32", 4},  {"i64", 8}, {"u8", 1},  {"u16", 2},
                              {"u32", 4},  {"u64", 8}, {"f16", 2}, {"bf16", 2}, {"f32", 4}, {"f64", 8}, {"void", 0}};

} // namespace

std::string_view name_of(Type type) { return types[static_cast<int>(type)].name; }

int bytes_of(Type type) { return is_vector(type) ? 0 : types[static_cast<int>(type)].bytes; }

Type integer_type(int bytes, bool has_sign) {
    return static_cast<Type>(static_cast<int>(has_sign ? Type::I8 : Type::U8) +
                             std::countr_zero(static_cast<unsigned>(bytes)));
}

Type computing_type(Type type) {
    if (is_half(type)) return Type::F32;
    return type != Type::Void && bytes_of(type) < 4 ? Type::I32 : type;
}

} // namespace kgenc::ir
