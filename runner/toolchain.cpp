#include "runner/toolchain.hpp"

#include "parser/text.hpp"

#include <algorithm>
#include <dlfcn.h>
#include <filesystem>
#include <unistd.h>

namespace kgenc {
namespace {

/// The parts of an environment variable that are not empty.
std::vector<std::string> parts_of(std::string_view variable, std::string_view separators) {
    const char* value = std::getenv(std::string(variable).c_str());
    std::vector<std::string> parts;
    for (std::string_view rest = value == nullptr ? "" : value; !rest.empty();) {
        const size_t length = std::min(rest.find_first_of(separators), rest.size());
        if (length > 0) parts.emplace_back(rest.substr(0, length));
        rest.remove_prefix(std::min(length + 1, rest.size()));
    }
    return parts;
}

} // namespace

std::string find_program(const std::string& name) {
    const bool has_folder = name.find('/') != std::string::npos;
    for (const std::string& folder : has_folder ? std::vector<std::string>{"."} : parts_of("PATH", ":")) {
        const std::filesystem::path path = std::filesystem::absolute(std::filesystem::path(folder) / name);
        if (access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path)) return path;
    }
    return "";
}

std::span<const Toolchain> all_toolchains() {
    static const Toolchain toolchains[] = {
        {.target = "opencl",
         .driver = "opencl_driver.h",
         .source_extension = ".c",
         .compiler_variable = "CC",
         .flags_variable = "CFLAGS",
         .compilers = {"cc", "gcc", "clang"},
         .flags = {"-O1", "-shared", "-fPIC", "-I.", "-DCL_TARGET_OPENCL_VERSION=120"},
         .libraries = {"-lm"},
         .embedded_headers = {"CL/cl.h", "CL/cl_platform.h", "CL/cl_version.h"},
         .runtime = "libOpenCL.so.1"},
        {.target = "cuda",
         .driver = "cuda_driver.h",
         .source_extension = ".cu",
         .compiler_variable = "NVCC",
         .flags_variable = "NVCCFLAGS",
         .compilers = {"nvcc", "/usr/local/cuda/bin/nvcc"},
         .flags = {"-O2", "-shared", "-Xcompiler=-fPIC", "-arch=native"},
         .runtime = "libcuda.so.1"},
        {.target = "cpu",
         .driver = "cpu_driver.h",
         .source_extension = ".c",
         .compiler_variable = "CC",
         .flags_variable = "CFLAGS",
         .compilers = {"cc", "gcc", "clang"},
         .flags = {"-O2", "-march=native", "-fopenmp", "-shared", "-fPIC", "-D_DEFAULT_SOURCE"},
         .libraries = {"-lm"}},
        {.target = "gap",
         .driver = "gap_messages.h",
         .session = "gap_session.h",
         .source_extension = ".c",
         .compiler_variable = "CC",
         .flags_variable = "CFLAGS",
         .compilers = {"cc", "gcc", "clang"},
         .flags = {"-O1", "-pthread", "-I."}},
    };
    return toolchains;
}

const Toolchain& toolchain_for(std::string_view target) {
    const auto found = std::ranges::find(all_toolchains(), target, &Toolchain::target);
    ensure(found != all_toolchains().end(), "a target has no toolchain");
    return *found;
}

std::vector<std::string> compiler_command(const Toolchain& toolchain) {
    // Generated code finds the runtime's symbols when it is loaded, so the linker need not know where a driver put it.
    if (!toolchain.runtime.empty() &&
        dlopen(std::string(toolchain.runtime).c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr)
        throw Unavailable(fmt::format("there is no {} device: {}", toolchain.target, dlerror()));
    std::vector<std::string> command = parts_of(toolchain.compiler_variable, " \t");
    const std::vector<std::string> candidates = command.empty() ? toolchain.compilers : std::vector{command[0]};
    command.resize(std::max<size_t>(command.size(), 1));
    for (const std::string& candidate : candidates)
        if (command[0] = find_program(candidate); !command[0].empty()) break;
    if (command[0].empty())
        throw Unavailable(fmt::format("there is no compiler for {}: '{}' was not found; install it or set ${}",
                                      toolchain.target, candidates[0], toolchain.compiler_variable));
    command.insert(command.end(), toolchain.flags.begin(), toolchain.flags.end());
    for (std::string& flag : parts_of(toolchain.flags_variable, " \t")) command.push_back(std::move(flag));
    return command;
}

} // namespace kgenc
