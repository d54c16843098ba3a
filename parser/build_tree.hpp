#pragma once
#include "parser/grammar.hpp"
#include "parser/syntax.hpp"

namespace kgenc::syntax {

/// Adds a top-level declaration other than an import to the module. Throws a Diagnostic for one that is too deep.
void add_declaration(Module& module, const SourceFile& file, const ParseNode& declaration);

/// The same for the name and the value of a -D.
void add_definition(Module& module, const SourceFile& file, const ParseNode& name, const ParseNode& value);

} // namespace kgenc::syntax
