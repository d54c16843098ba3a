#pragma once
// The host functions of each kernel, with every launch check. support/context.c says what a target adds.
#include "backends/c/printer.hpp"
#include "backends/target.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/legalise.hpp"

namespace kgenc::c {

/// C99 with the launchers' support, to which a target adds its own.
Dialect host_dialect();

/// A call of the support routine `kg_name`, with the handle as its first argument.
ir::Expr handle_call(std::string_view name, ir::Type result, ir::Operands operands = {});

/// A buffer of one U32, for a Legaliser.
ir::Var make_fault_word(std::string name);

/// The flat buffers of a kernel that may be the same memory as another.
ir::VarSet aliased_buffers(const ir::Kernel& kernel, ir::FlatBuffers& buffers);

/// Whether a Require may follow a Launch.
bool may_refuse_late(const ir::Block& body);

class LauncherWriter {
public:
    /// `device_fault` is the fault word of the code that is launched.
    LauncherWriter(const GenerateOptions& options, std::string_view target, Printer& printer, ir::FaultSites& sites,
                   ir::Var device_fault);

    /// `kernel` is as it was checked. `body` is what its launcher does once the arguments have passed: flattened by
    /// `buffers`, not yet legalised, with a declaration for each temp. It runs twice if it has temps or `rehearse` is
    /// set, and must start work only when `kg_is_running`; set it where a step can fail after another has begun.
    void add(const ir::Kernel& kernel, ir::Block body, ir::FlatBuffers& buffers, bool rehearse);

    /// Text that goes before the next kernel's launcher.
    void add_function(const std::string& text) { functions += text + "\n"; }

    /// The standard headers that the support needs.
    static std::string_view includes();
    /// The rest of the file: the support that is used, the kernels' functions, and the embedded file `calls`, which
    /// defines the handle's own.
    std::string text(std::string_view calls);

private:
    GenerateOptions options;
    std::string target, handle;
    Printer& printer;
    ir::FaultSites& sites;
    ir::Var device_fault, host_fault;
    ir::Legaliser legaliser;
    ir::FunctionMap captures;
    std::vector<std::string> kernels;
    size_t most_strides = 1;
    std::string functions;

    /// Legalises and prints a function that reads the arguments through `args`.
    std::string print(const ir::Kernel& kernel, ir::Block block, const std::string& fault_place);
};

} // namespace kgenc::c
