#pragma once
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace kgenc::ir {

/// Every conversion is an explicit node. Unless noted, the operands and the result share one computing type, and the
/// meaning is the language's: integers wrap, shift counts are taken modulo the width, a division by zero faults.
enum class Op : uint8_t {
    Constant,
    Load,      ///< an element of `variable`: one I64 index a dimension, then one an extent; none for a scalar
    Reference, ///< the whole of `variable`, as an argument of a call or launch
    Call,      ///< of `function`
    Math,      ///< the function of math_functions() that `text` names
    Cast,      ///< from any type to any; to bool it is `!= 0`
    Bitcast,   ///< between types of one size
    Saturate,  ///< from any type to an integer type, clamping
    Select,    ///< condition, then, else, of any type; only the chosen operand is evaluated
    Check,     ///< gives its bool operand, and records the fault `text` when that is false
    Negate,
    Not,
    Complement,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,   ///< integers only
    FloorDivide, ///< integers only
    Modulo,      ///< integers only
    ShiftLeft,
    ShiftRight,
    RoundShift,
    BitAnd,
    BitOr,
    BitXor,
    And, ///< short-circuits
    Or,  ///< short-circuits
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Min, ///< passes NaN on; also of narrow integers
    Max,
    Abs,
    Popcount,     ///< of any integer type; gives I32
    LeadingZeros, ///< likewise
    IsNan,
    IsInf,
    IsFinite,

    // Only in lowered code. Launches have one axis, and the first four are U32.
    ThreadIndex, ///< within its group
    GroupSize,
    GroupIndex,
    GroupCount,
    Shuffle,      ///< value, U32 mask: the value of thread `index ^ mask`; the whole group takes part
    Misalignment, ///< of the element that its Load operand names: the address in bytes modulo 16, as I32
    Offset,       ///< of the element that its Load operand names, from the buffer's start, as I64
    Address,      ///< of the element that its Load operand names, for an Intrinsic
    Inside,       ///< index, size: whether 0 <= index < size
    Intrinsic,    ///< calls the support routine `text`, which the target's dialect or passes/routines.hpp provides
};

class OpSet {
public:
    constexpr OpSet() = default;
    constexpr OpSet(Op op) : bits(uint64_t{1} << static_cast<int>(op)) {}
    constexpr OpSet(std::initializer_list<Op> ops) {
        for (const Op op : ops) *this = *this | op;
    }
    /// With both ends.
    static constexpr OpSet between(Op first, Op last) {
        OpSet set;
        set.bits = 2 * OpSet(last).bits - OpSet(first).bits;
        return set;
    }

    constexpr OpSet operator|(OpSet other) const {
        other.bits |= bits;
        return other;
    }
    constexpr bool has_any(OpSet others) const { return (bits & others.bits) != 0; }

private:
    uint64_t bits = 0;
    static_assert(static_cast<int>(Op::Intrinsic) < 63);
};

constexpr OpSet all_ops = OpSet::between(Op::Constant, Op::Intrinsic);

struct OpInfo {
    std::string_view name;   ///< the language's spelling for a built-in
    std::string_view symbol; ///< C's operator, if it has one
    int precedence;          ///< C's, higher binding tighter; 0 without a symbol
};
const OpInfo& info(Op op);

constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }
/// Whether the operand is a Load that names a place and reads nothing. The place need not exist.
constexpr bool takes_place(Op op) { return op >= Op::Misalignment && op <= Op::Address; }
constexpr bool is_division(Op op) { return op >= Op::Divide && op <= Op::Modulo; }
/// Whether only the first operand is sure to be evaluated.
constexpr bool short_circuits(Op op) { return op == Op::Select || op == Op::And || op == Op::Or; }

/// One of C's maths functions, or `rsqrt`. Operands and result are all F32 or all F64, except that the second operand
/// of `ldexp` and the result of `ilogb` are I32.
struct MathFunction {
    std::string_view name;
    int arity;
    int ulp; ///< the largest error that any target documents
};
std::span<const MathFunction> math_functions();
const MathFunction* find_math_function(std::string_view name);

} // namespace kgenc::ir
