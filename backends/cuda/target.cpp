#include "backends/cuda/target.hpp"

#include "backends/c/header.hpp"
#include "backends/gpu/gpu.hpp"
#include "parser/text.hpp"

namespace kgenc::cuda {
namespace {

c::Dialect device_dialect() {
    return {.zeros = "",
            .function = "static __device__ inline ",
            .entry = "static __global__ __launch_bounds__({}) ",
            // Or ptxas may spill, to make room for a second group.
            .largest_entry = "static __global__ __launch_bounds__(1024, 1) ",
            .table = "static __device__ const ",
            .shared_declaration = "__shared__ __align__(16) ",
            .no_alias = "__restrict__ ",
            .unroll = "#pragma unroll",
            .thread_words = {"threadIdx.x", "blockDim.x", "blockIdx.x", "gridDim.x"},
            .barrier = "__syncthreads()",
            .buffer_barrier = "__syncthreads()",
            .support = {"backends/cuda/support/device.cu"}};
}

c::Dialect launcher_dialect() {
    c::Dialect dialect = c::host_dialect();
    dialect.zeros = dialect.no_alias = "";
    dialect.support.insert(dialect.support.end(), {"backends/gpu/support/grid.c", "backends/cuda/support/host.cu"});
    return dialect;
}

std::vector<std::string> file_names(const GenerateOptions& options) {
    return {options.name + "_cuda.h", options.name + "_cuda.cu"};
}

std::vector<GeneratedFile> generate(const Compilation& compilation) {
    const GenerateOptions& options = compilation.options;
    const std::string handle = handle_name(options.name, "cuda");
    c::Printer device(device_dialect(), handle, options.line_directives), host(launcher_dialect(), handle, false);
    std::string entries;
    host.launch = [&](const ir::Launch& launch, const std::vector<std::string>& arguments, const std::string& groups,
                      const std::string& threads) {
        const std::string name = device.name_of(launch.kernel);
        entries += name + " ";
        std::vector<std::string> parts{"handle", "kg_device::" + name, groups, threads};
        for (size_t k = 0; k < arguments.size(); k++)
            parts.push_back(launch.kernel->parameters[k]->extents.empty() ? arguments[k]
                                                                          : "kg_by_value{" + arguments[k] + "}");
        return std::vector{"kg_launch(" + join(parts) + ");"};
    };
    const auto nothing = [](ir::Block&) {};
    const std::string launchers =
        gpu::launchers_text(compilation, "cuda", device, host, {nothing, nothing}, "backends/cuda/support/calls.cu");

    const std::vector<std::string> names = file_names(options);
    std::string text = c::banner(options.name) + fmt::format("#include \"{}\"\n\n#include <cuda_runtime.h>\n{}\n",
                                                             names[0], c::LauncherWriter::includes());
    text += "namespace kg_device {\n\n";
    for (const c::Pieces::Piece* piece : device.pieces.needed_by(entries)) text.append(piece->text) += '\n';
    text.append("} // namespace kg_device\n\n").append(launchers);
    const c::HeaderStyle style{
        .target = "cuda", .includes = "struct CUstream_st;\n\n", .calls = "backends/cuda/support/calls.h"};
    std::vector<GeneratedFile> files{{names[0], c::header_text(compilation.module, options.name, style)}};
    files.push_back({names[1], std::move(text)});
    return files;
}

} // namespace

Target target() {
    const auto explain = [](const ir::Kernel& kernel, const GenerateOptions& options) {
        return gpu::explain(kernel, options, "cuda");
    };
    return {"cuda", file_names, generate, explain, gpu::knobs, true, false};
}

} // namespace kgenc::cuda
