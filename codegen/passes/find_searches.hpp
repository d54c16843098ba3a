#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Where a long loop along a point's own row only looks for the first turn to pass a test, and then breaks, tests a
/// stretch of turns at once.
void find_searches(Kernel& kernel);

} // namespace kgenc::ir
