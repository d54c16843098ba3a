#include "runner/program.hpp"

#include "backends/compilation.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"
#include "runner/cluster.hpp"
#include "runner/library.hpp"
#include "runner/shim.hpp"

namespace kgenc {
namespace {

Driver build_driver(const std::vector<GeneratedFile>& files, const std::vector<std::string>& command) {
    kgenc_driver driver{};
    reinterpret_cast<void (*)(kgenc_driver*)>(build_and_load(files, command, "kgenc_load_driver"))(&driver);
    return {driver.describe, driver.open,     driver.close, driver.allocate, driver.release,
            driver.upload,   driver.download, driver.copy,  driver.launch};
}

} // namespace

Program::Program(const ir::Module& module, const DeviceOptions& options) : target(options.target) {
    for (const ir::Kernel& kernel : module.kernels) {
        kernel_names.push_back(kernel.name);
        interfaces.push_back(interface_of(kernel, options.generate.name, target));
    }
    const Toolchain& toolchain = toolchain_for(target);
    const Target* backend = find_target(target);
    ensure(backend != nullptr, "a toolchain has no target");
    std::vector<std::string> command = compiler_command(toolchain);
    std::vector<GeneratedFile> files = backend->generate({module, options.generate});

    const std::string shim = fmt::format("kgenc-shim{}", toolchain.source_extension);
    const std::vector<std::string> names = backend->file_names(options.generate);
    // A cluster's module is compiled by itself, as firmware's is.
    const bool is_cluster = target == "gap";
    files.push_back({shim, shim_text(interfaces, handle_name(options.generate.name, target), names[is_cluster ? 0 : 1],
                                     toolchain)});
    std::vector<std::string> support = toolchain.embedded_headers;
    for (const std::string_view name : {std::string_view("driver.h"), toolchain.session, toolchain.driver})
        support.push_back(fmt::format("runner/support/{}", name));
    for (const std::string& name : support) files.push_back({name, std::string(embedded_text(name))});
    if (is_cluster) {
        built = std::async(std::launch::deferred, cluster_driver, std::move(files), std::vector{shim, names[1]},
                           interfaces, options.generate);
        return;
    }

    command.push_back(shim);
    command.insert(command.end(), toolchain.libraries.begin(), toolchain.libraries.end());
    built = std::async(std::launch::async, build_driver, std::move(files), std::move(command));
}

} // namespace kgenc
