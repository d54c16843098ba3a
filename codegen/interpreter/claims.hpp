#pragma once
#include "codegen/ir/arithmetic.hpp"

namespace kgenc::interpreter {

/// Tells whether an operation is `exact` for given operands. Generated C relies on that, and is undefined where it does
/// not hold. Null for an operation that claims nothing.
ir::Operation find_claim(ir::Op op, ir::Type type);

} // namespace kgenc::interpreter
