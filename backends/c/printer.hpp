#pragma once
// Spells legalised IR, whose buffers are flat, in any dialect of C.
#include "backends/c/dialect.hpp"
#include "backends/c/names.hpp"
#include "backends/c/pieces.hpp"
#include "codegen/ir/traverse.hpp"

#include <functional>

namespace kgenc::c {

/// An operand that is printed as it stands, for what only generated C has: `handle`, `args->n`, a string. One of
/// type Void counts as having an effect.
ir::Expr verbatim(const std::string& text, ir::Type type = ir::Type::Void, ir::Operands subscripts = {});

/// Prints functions and tables into `pieces`, each once.
class Printer {
public:
    /// `module` replaces MODULE in the support files.
    Printer(Dialect dialect, std::string module, bool line_directives);

    const Dialect dialect;
    Pieces pieces;
    /// Buffers that may be the same memory as another, and so are not declared `restrict`.
    ir::VarSet aliased;
    /// The one buffer in the host's own memory, which is a pointer in every dialect.
    ir::Var host_fault;
    /// Gives the lines for a Launch, from its arguments, group count and group size as text.
    std::function<std::vector<std::string>(const ir::Launch&, const std::vector<std::string>& arguments,
                                           const std::string& groups, const std::string& group_size)>
        launch;

    /// The name of the function's piece. An entry keeps its own name, which must be safe at file scope.
    std::string name_of(const ir::FunctionRef& function);
    std::string name_of_table(const ir::Var& table);

    /// A function's braces and what is between them. Its signature has the parameters `reserved`.
    std::string body(const ir::Block& block, const std::vector<std::string>& reserved);

    std::string type(ir::Type type) const;
    std::string literal(ir::Type type, ir::Scalar value) const;

private:
    friend class FunctionPrinter;
    bool line_directives;
    std::map<ir::FunctionRef, std::string> functions;
    std::map<ir::Var, std::string> tables;
    /// Emptied and used again, since most functions want the same names.
    std::vector<Scope> spare_scopes;
};

/// The line with its indent and end, broken where it is too long to read.
std::string wrapped(std::string_view line, int depth);

} // namespace kgenc::c
