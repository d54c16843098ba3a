#pragma once
// Sizes from shapes, and shapes from sizes.
#include "codegen/ir/traverse.hpp"
#include "runner/inputs.hpp"

namespace kgenc {

/// Of an integer or bool expression of sizes and by-value arguments. Null if one is unknown, or if it faults.
std::optional<int64_t> value_of(const ir::Expr& expr, const Values& values);

inline void set_size(Values& values, const ir::Var& size, int64_t value) {
    values[size] = {{static_cast<uint64_t>(value)}};
}

/// Adds the sizes that the given arrays determine, and checks their shapes as far as the sizes are known.
/// Throws UserError.
void solve_sizes(const ir::Kernel& kernel, Inputs& inputs);

/// The variables that the kernel, or the shape of a buffer that it uses, depends on.
ir::VarSet needed_values(const ir::Kernel& kernel);

/// Makes 0 of the unknown sizes that are not needed. Throws UserError for one that is.
void complete_sizes(const ir::Kernel& kernel, Values& values);

/// The dimensions, then the extents. Throws UserError for one that is unknown or negative.
Shape shape_for(const Slot& slot, const Values& values);

} // namespace kgenc
