#pragma once
#include "codegen/analysis/prover/terms.hpp"

namespace kgenc::prover {

/// Whether the operation gives the same result, wrapped, if its operands are not wrapped first.
bool is_ring_operation(ir::Op op);

/// The result of an operation from Negate to LeadingZeros on integers, before it is wrapped into `type`.
Linear integer_operation(Terms& terms, ir::Op op, ir::Type type, const std::vector<Linear>& operands);

Formula comparison(ir::Op op, const Linear& left, const Linear& right);

/// The element that a read through clamp, wrap or mirror reaches in a dimension that is not empty.
Linear through_border(Terms& terms, ir::Border border, const Linear& index, const Linear& size);

} // namespace kgenc::prover
