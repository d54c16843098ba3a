#pragma once
#include "codegen/ir/module.hpp"
#include "parser/load.hpp"

namespace kgenc {

/// Resolves names, types and constants, and spells each kernel out in IR. A kernel that has an error is
/// left out.
ir::Module check_module(const syntax::Module& source, Diagnostics& diagnostics);

} // namespace kgenc
