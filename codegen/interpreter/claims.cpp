#include "codegen/interpreter/claims.hpp"

#include <limits>

namespace kgenc::interpreter {

using namespace ir;

namespace {

template <class T, Op op>
Scalar holds(Scalar a, Scalar b, Scalar) {
    const auto x = static_cast<T>(a.bits), y = static_cast<T>(b.bits);
    const bool shifts_within = b.bits < 8 * sizeof(T);
    T result = 0;
    switch (op) {
    case Op::Add: return {!__builtin_add_overflow(x, y, &result)};
    case Op::Subtract: return {!__builtin_sub_overflow(x, y, &result)};
    case Op::Multiply: return {!__builtin_mul_overflow(x, y, &result)};
    case Op::Negate: return {!__builtin_sub_overflow(0, x, &result)};
    case Op::Divide: return {std::is_unsigned_v<T> || x != std::numeric_limits<T>::min() || y != T(-1)};
    case Op::ShiftLeft:
        return {shifts_within &&
                (std::is_unsigned_v<T> || a.bits <= uint64_t{std::numeric_limits<T>::max()} >> b.bits)};
    default: return {shifts_within};
    }
}

template <class T>
Operation claim_of(Op op) {
    switch (op) {
    case Op::Add: return holds<T, Op::Add>;
    case Op::Subtract: return holds<T, Op::Subtract>;
    case Op::Multiply: return holds<T, Op::Multiply>;
    case Op::Negate: return holds<T, Op::Negate>;
    case Op::Divide:
    case Op::Remainder: return holds<T, Op::Divide>;
    case Op::ShiftLeft: return holds<T, Op::ShiftLeft>;
    case Op::ShiftRight: return holds<T, Op::ShiftRight>;
    default: return nullptr;
    }
}

} // namespace

Operation find_claim(Op op, Type type) {
    switch (type) {
    case Type::I32: return claim_of<int32_t>(op);
    case Type::I64: return claim_of<int64_t>(op);
    case Type::U32: return claim_of<uint32_t>(op);
    case Type::U64: return claim_of<uint64_t>(op);
    default: return nullptr;
    }
}

} // namespace kgenc::interpreter
