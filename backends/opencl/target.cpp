#include "backends/opencl/target.hpp"

#include "backends/c/header.hpp"
#include "backends/gpu/gpu.hpp"
#include "backends/opencl/programs.hpp"
#include "codegen/passes/table_buffers.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"

namespace kgenc::opencl {
namespace {

constexpr std::string_view buffer_type = "kg_opencl_buffer";

c::Dialect device_dialect() {
    return {.types = {"bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong", "ushort", "ushort",
                      "float", "double", "void"},
            .long_suffix = "l",
            .float_suffix = "",
            .has_constant_infinity = false,
            .inlined_function = "static inline __attribute__((always_inline)) ",
            .entry = "kernel ",
            .table = "constant ",
            .buffer_space = "global ",
            .shared_space = "local ",
            .shared_declaration = "local __attribute__((aligned(16))) ",
            .unroll = "#pragma unroll",
            .unroll_partly = "#pragma unroll 8",
            .thread_words = {"(uint)get_local_id(0)", "(uint)get_local_size(0)", "(uint)get_group_id(0)",
                             "(uint)get_num_groups(0)"},
            .barrier = "barrier(CLK_LOCAL_MEM_FENCE)",
            .buffer_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
            .offset_parameters = true,
            .support = {"backends/c/support/sizes.c", "backends/cpu/support/vectors.c", "backends/cpu/support/memory.c",
                        "backends/cpu/support/gathers.c", "backends/cpu/support/records.c",
                        "backends/cpu/support/tallies.c", "backends/cpu/support/maths.c",
                        "backends/opencl/support/vectors.cl", "backends/opencl/support/device.cl"},
            .false_macros = {"KG_X86", "KG_NEON", "KG_FUSES"}};
}

c::Dialect launcher_dialect() {
    c::Dialect dialect = c::host_dialect();
    dialect.buffer_type = buffer_type;
    dialect.no_alias = "";
    dialect.support.insert(dialect.support.end(), {"backends/cpu/support/work.c", "backends/gpu/support/grid.c",
                                                   "backends/opencl/support/host.c"});
    return dialect;
}

std::vector<std::string> file_names(const GenerateOptions& options) {
    return {options.name + "_opencl.h", options.name + "_opencl.c", options.name + ".cl"};
}

std::vector<GeneratedFile> generate(const Compilation& compilation) {
    const GenerateOptions& options = compilation.options;
    const std::string handle = handle_name(options.name, "opencl");
    c::Printer device(device_dialect(), handle, options.line_directives), host(launcher_dialect(), handle, false);
    Programs programs(device, host);
    host.launch = [&](const auto&... parts) { return programs.launch(parts...); };
    ir::TableBuffers tables;
    const auto move_tables = [&](ir::Block& body) { tables.run(body); };
    const auto declare_tables = [&](ir::Block& body) {
        for (const ir::Var& buffer : ir::free_variables(body))
            if (const ir::Var table = tables.table_of(buffer))
                body.insert(body.begin(), ir::Declare{buffer, programs.table(table)});
    };
    const std::string launchers = gpu::launchers_text(
        compilation, "opencl", device, host, {move_tables, declare_tables, true}, "backends/opencl/support/calls.c");

    const std::vector<std::string> names = file_names(options);
    std::string text = concatenate(
        {c::banner(options.name),
         "#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS\n#define CL_USE_DEPRECATED_OPENCL_1_2_APIS\n#endif\n#include \"",
         names[0], "\"\n\n", c::LauncherWriter::includes(), "\n", programs.slots_text(), launchers});
    const c::HeaderStyle style{.target = "opencl",
                               .includes = embedded_text("backends/opencl/support/includes.h"),
                               .calls = "backends/opencl/support/calls.h",
                               .buffer_type = buffer_type};
    std::vector<GeneratedFile> files{{names[0], c::header_text(compilation.module, options.name, style)}};
    files.push_back({names[1], std::move(text)});
    files.push_back({names[2], c::banner(options.name) +
                                   "/* This copy is for reading: the launcher holds the same text. */\n\n" +
                                   programs.device_text()});
    return files;
}

} // namespace

Target target() {
    const auto explain = [](const ir::Kernel& kernel, const GenerateOptions& options) {
        std::string text = gpu::explain(kernel, options, "opencl");
        if (options.knobs.empty()) text += "on a CPU device, the plans are those for cpu\n";
        return text;
    };
    return {"opencl", file_names, generate, explain, gpu::knobs, true, true};
}

} // namespace kgenc::opencl
