#pragma once
#include "codegen/ir/module.hpp"
#include "parser/load.hpp"

namespace kgenc {

/// A module as every back end and the interpreter take it.
struct CheckedModule {
    SourceFiles files; ///< the first is the module's own
    ir::Module module; ///< of use only if there was no error
    Diagnostics diagnostics;
};

/// Parses, checks and proves a module.
CheckedModule run_front_end(const ModuleSource& source);

} // namespace kgenc
