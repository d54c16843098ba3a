#include "backends/gap/target.hpp"

#include "backends/c/header.hpp"
#include "backends/c/launcher.hpp"
#include "backends/compilation.hpp"
#include "backends/gap/explain.hpp"
#include "backends/gap/loops.hpp"
#include "backends/gap/model.hpp"
#include "backends/gap/stack.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/prepare.hpp"
#include "parser/diagnostic.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

constexpr DiagnosticKind gap_l1_too_small{"gap-l1-too-small"};

c::Dialect dialect() {
    c::Dialect dialect = c::host_dialect();
    dialect.thread_words[0] = "(uint32_t)gap_coreid()";
    dialect.barrier = "gap_waitbarrier(0)";
    dialect.repeat = "KG_TIMES_";
    dialect.handle = "kg_state(handle)";
    dialect.support.insert(dialect.support.end(), {"backends/gap/support/handle.c", "backends/gap/support/tiling.c",
                                                   "backends/gap/support/cores.c", "backends/gap/support/maths.c"});
    return dialect;
}

Module with_rolled_functions(Module prepared) {
    FunctionMap done;
    for (Kernel& kernel : prepared.kernels)
        rewrite_functions(kernel.body, done, [](Function& function) { leave_rolled(function.body); });
    return prepared;
}

/// What a launch takes from L1.
struct Needs {
    int64_t l1 = 64, master_stack = least_master_stack, worker_stack = least_worker_stack;

    void cover(const Needs& other) {
        const auto rounded = [](int64_t bytes, int64_t step) { return (bytes + step - 1) / step * step; };
        l1 = std::max(l1, rounded(other.l1, 64));
        master_stack = std::max(master_stack, rounded(other.master_stack, 256));
        worker_stack = std::max(worker_stack, rounded(other.worker_stack, 256));
    }
};

int64_t most_strides(const Module& module) {
    size_t most = 1;
    for (const Kernel& kernel : module.kernels)
        for (const Var& argument : kernel.arguments)
            for (const Var& buffer : memory_of(argument)) most = std::max(most, storage_map(*buffer).strided.size());
    return static_cast<int64_t>(most);
}

std::vector<std::string> file_names(const GenerateOptions& options) {
    std::vector<std::string> names{options.name + "_gap.h", options.name + "_gap.c"};
    if (options.gap_model) names.push_back(options.name + "_gap_model.c");
    return names;
}

class ModuleWriter {
public:
    explicit ModuleWriter(const Compilation& compilation)
        : module(compilation.module),
          prepared(with_rolled_functions(prepare(compilation.module, Scarce::Instructions))),
          options(compilation.options), handle(handle_name(options.name, "gap")), chip(chip_named(options.gap_chip)),
          printer(dialect(), handle, options.line_directives), writer(printer, sites, chip),
          launchers(options, "gap", printer, sites, writer.fault_word()) {
        printer.launch = [](const Launch& launch, const std::vector<std::string>& arguments, auto&&...) {
            return fork_text(launch, arguments);
        };
    }

    std::vector<GeneratedFile> files() {
        for (size_t k = 0; k < module.kernels.size(); k++) add(module.kernels[k], prepared.kernels[k]);
        const std::vector<std::string> names = file_names(options);
        const std::string banner = c::banner(options.name);
        const c::HeaderStyle style{.target = "gap", .calls = "backends/gap/support/calls.h", .extra = header_extra()};
        std::vector<GeneratedFile> files{{names[0], c::header_text(module, options.name, style)}};
        files.push_back({names[1], concatenate({banner, "#include \"", names[0], "\"\n\n#include \"Gap.h\"\n\n",
                                                "#include <math.h>\n#include <stdarg.h>\n#include <string.h>\n\n",
                                                launchers.text("backends/gap/support/calls.c")})});
        if (options.gap_model)
            files.push_back(
                {names[2], banner + std::string(embedded_text("backends/gap/support/model.c")) + "\n" + models});
        return files;
    }

    std::string explanation() {
        const Driver driver = drive(prepared.kernels[0], launcher_of(module.kernels[0]), writer, true);
        return explain_stages(driver);
    }

private:
    const Module& module;
    Module prepared;
    const GenerateOptions& options;
    std::string handle;
    Chip chip;
    c::Printer printer;
    FaultSites sites;
    BasicKernelWriter writer;
    c::LauncherWriter launchers;
    Needs needs;
    FunctionMap rolled;
    std::string declarations, models;

    std::string launcher_of(const Kernel& kernel) const { return interface_of(kernel, options.name, "gap").launcher; }

    void add(const Kernel& kernel, const Kernel& prepared) {
        const KernelInterface interface = interface_of(kernel, options.name, "gap");
        // A model has only one stage.
        Driver driver = drive(prepared, interface.launcher, writer, !options.gap_model);
        for (const BasicKernel& basic : driver.kernels) {
            const int64_t beneath = launcher_stack(interface, std::ssize(basic.members), most_strides(module));
            needs.cover({driver.least_l1, beneath + basic.stack_bytes, basic.stack_bytes});
            declarations += declarations_of(basic, printer);
            launchers.add_function(fmt::format("void {0}({0}_args_t* Args) {1}", basic.name, basic.definition));
        }
        require_room(kernel);
        if (options.gap_model) models += model_of(prepared, interface.launcher, driver, printer);
        leave_rolled(driver.body);
        rewrite_functions(driver.body, rolled, [](Function& function) { leave_rolled(function.body); });
        const bool rehearse = c::may_refuse_late(driver.body);
        launchers.add(kernel, std::move(driver.body), driver.buffers, rehearse);
    }

    void require_room(const Kernel& kernel) const {
        const int64_t stacks = needs.master_stack + chip.worker_stacks * needs.worker_stack;
        if (needs.l1 + stacks <= chip.l1_bytes) return;
        throw Diagnostic{gap_l1_too_small, kernel.location,
                         fmt::format("with '{}' the module needs {} bytes of L1 for local arrays and tiles, and {} for "
                                     "stacks, but {} has {} in all",
                                     kernel.name, needs.l1, stacks, chip.name, chip.l1_bytes)};
    }

    std::string header_extra() const {
        std::string text(embedded_text("backends/gap/support/needs.h"));
        for (const auto& [word, value] : {std::pair("LEAST_L1", needs.l1),
                                          {"MASTER_BYTES", needs.master_stack},
                                          {"WORKER_BYTES", needs.worker_stack},
                                          {"STATE_WORDS", 48 + (std::ssize(module.kernels) + 1) / 2}})
            text = replace_all(std::move(text), word, std::to_string(value));
        return replace_all(std::move(text), "MODULE", handle) + "\n" + declarations;
    }
};

std::vector<GeneratedFile> generate(const Compilation& compilation) { return ModuleWriter(compilation).files(); }

std::string explain(const Kernel& kernel, const GenerateOptions& options) {
    const Module alone{{kernel}};
    return ModuleWriter({alone, options}).explanation();
}

} // namespace

Target target() { return {"gap", file_names, generate, explain}; }

std::vector<GeneratedFile> stand_in_files() {
    constexpr std::string_view folder = "backends/gap/support/stand_in/";
    std::vector<GeneratedFile> files;
    for (const EmbeddedFile& file : embedded_files())
        if (file.name.starts_with(folder))
            files.push_back({std::string(file.name.substr(folder.size())), std::string(file.text)});
    return files;
}

} // namespace kgenc::gap
