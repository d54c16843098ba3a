#pragma once
// How many points axes have, for a launcher to work out.
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// However its bounds lie.
Expr length_of(const Axis& axis);
Expr points_of(std::span<const Axis> axes);

} // namespace kgenc::ir
