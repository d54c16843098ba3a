#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Makes a table of each local array that is filled with constants where it is declared, and only read after that.
void find_tables(Kernel& kernel);

} // namespace kgenc::ir
