#include "backends/cpu/target.hpp"

#include "backends/c/header.hpp"
#include "backends/c/launcher.hpp"
#include "backends/compilation.hpp"
#include "backends/cpu/explain.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/prepare.hpp"
#include "parser/text.hpp"

namespace kgenc::cpu {

using namespace ir;

namespace {

c::Dialect dialect() {
    c::Dialect dialect = c::host_dialect();
    dialect.inlined_function = "KG_INLINE ";
    dialect.entry = "KG_TASK ";
    dialect.runner = "KG_RUNNER ";
    dialect.task_parameter = "KG_TASK_NUMBER";
    dialect.thread_words[2] = "kg_task";
    dialect.unroll = "KG_UNROLL";
    dialect.unroll_partly = "KG_UNROLL_PARTLY";
    dialect.support.insert(dialect.support.end(), {"backends/cpu/support/runtime.c", "backends/cpu/support/work.c",
                                                   "backends/cpu/support/vectors.c", "backends/cpu/support/memory.c",
                                                   "backends/cpu/support/gathers.c", "backends/cpu/support/records.c",
                                                   "backends/cpu/support/tallies.c", "backends/cpu/support/maths.c"});
    return dialect;
}

std::vector<std::string> file_names(const GenerateOptions& options) {
    return {options.name + "_cpu.h", options.name + "_cpu.c"};
}

std::vector<GeneratedFile> generate(const Compilation& compilation) {
    const Module& module = compilation.module;
    const GenerateOptions& options = compilation.options;
    const std::vector<std::string> names = file_names(options);
    c::Printer printer(dialect(), handle_name(options.name, "cpu"), options.line_directives);
    printer.launch = [&](const Launch& launch, std::vector<std::string> arguments, const std::string& tasks,
                         const std::string&) {
        arguments.insert(arguments.begin(), "kg_task");
        return std::vector{fmt::format("{}(handle, {}, {}({}));",
                                       is_constant(launch.group_size, 0) ? "KG_SHARE_TASKS" : "KG_QUEUE_TASKS", tasks,
                                       printer.name_of(launch.kernel), join(arguments))};
    };
    FaultSites sites;
    Legaliser legaliser(printer.pieces.routines(), c::make_fault_word("fault"), sites);
    c::LauncherWriter launchers(options, "cpu", printer, sites, legaliser.fault_word());
    FunctionMap captures;
    for (size_t k = 0; k < module.kernels.size(); k++) {
        const Kernel& kernel = module.kernels[k];
        FlatBuffers buffers = compilation.buffers(k);
        Block body = compilation.cpu_schedule(k);
        rewrite_launched(body, c::prefixed("run", kernel.name), [&](Block& task) {
            legaliser.run(task, kernel.name);
            pass_captures(task, captures);
        });
        printer.aliased = c::aliased_buffers(kernel, buffers);
        const bool refuses_late = c::may_refuse_late(body);
        launchers.add(kernel, std::move(body), buffers, refuses_late);
    }
    std::vector<GeneratedFile> files{
        {names[0], c::header_text(module, options.name, {.target = "cpu", .calls = "backends/cpu/support/calls.h"})}};
    files.push_back(
        {names[1], concatenate({c::banner(options.name), "#include \"", names[0], "\"\n\n",
                                c::LauncherWriter::includes(), "\n", launchers.text("backends/cpu/support/calls.c")})});
    return files;
}

std::string explain(const Kernel& kernel, const GenerateOptions&) {
    return explain_plans(prepare({{kernel}}).kernels[0]);
}

} // namespace

Target target() { return {"cpu", file_names, generate, explain, nullptr, false, true}; }

} // namespace kgenc::cpu
