#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Throws std::logic_error, naming the step `after` which it was found, if types, ranks or scopes are broken in the
/// kernel or in a function that it calls.
void validate(const Kernel& kernel, std::string_view after);

} // namespace kgenc::ir
