#pragma once
#include "codegen/ir/module.hpp"
#include "parser/load.hpp"

namespace kgenc {

/// Resolves names, types and constants, and spells each kernel out in IR. The result is whole only if no error was
/// reported.
ir::Module check_module(const syntax::Module& source, Diagnostics& diagnostics);

} // namespace kgenc
