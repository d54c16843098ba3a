#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Where many points each turn a byte into a byte through the maths library, as a gamma curve does, a stage before
/// theirs works out the 256 results, and they look theirs up.
void use_byte_tables(Kernel& kernel);

} // namespace kgenc::ir
