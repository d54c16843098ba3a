#pragma once
#include "codegen/ir/expr.hpp"

#include <map>

namespace kgenc {

/// The Python name of each size and argument.
using PythonNames = std::map<ir::Var, std::string>;

/// The runtime's `_Axis` for each axis of a buffer as it is stored, outermost first. Throws a Diagnostic for a
/// dimension that Python cannot work out.
std::vector<std::string> python_axes(const ir::Variable& buffer, const PythonNames& names);

} // namespace kgenc
