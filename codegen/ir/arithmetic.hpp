#pragma once
// The language's arithmetic on single values, for the interpreter and for folding.
#include "codegen/ir/op.hpp"
#include "codegen/ir/type.hpp"

namespace kgenc::ir {

/// Operands that an operation does not have are ignored. An integer division by zero gives 0.
using Operation = Scalar (*)(Scalar, Scalar, Scalar);

/// For Math (named by `math`), Cast, Bitcast, Saturate and Negate to IsFinite. `operand` is the first one's type.
Operation find_operation(Op op, Type result, Type operand, std::string_view math = {});

/// Converts as a Cast does.
Scalar convert(Scalar value, Type from, Type to);
Scalar from_integer(int64_t value, Type to);
Scalar from_double(double value, Type to);
double to_double(Scalar value, Type from);

/// The least and greatest finite values.
Scalar lowest(Type type);
Scalar highest(Type type);

/// Memory need not be aligned. Any byte but 0 reads as a true bool.
Scalar read_scalar(const void* memory, Type type);
void write_scalar(void* memory, Scalar value, Type type);

/// The shortest text that reads back as the same value, in any locale: "3", "0.1", "1e-20", "inf", "true".
std::string to_text(Scalar value, Type type);

} // namespace kgenc::ir
