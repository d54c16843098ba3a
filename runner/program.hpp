#pragma once
// Generated code, compiled and loaded into this process.
#include "backends/c/interface.hpp"
#include "backends/target.hpp"
#include "runner/driver.hpp"
#include "runner/toolchain.hpp"

#include <future>

namespace kgenc {

struct DeviceOptions {
    std::string target;
    std::string device; ///< part of its name; if empty, the first GPU, else the first device
    GenerateOptions generate;
};

class Program {
public:
    /// Generates the code and starts its compiler. Throws Unavailable or a Diagnostic.
    Program(const ir::Module& module, const DeviceOptions& options);

    void wait() const { built.wait(); }
    /// Waits. Throws UserError if the code did not build.
    const Driver& driver() const { return built.get(); }

    std::string target;
    std::vector<std::string> kernel_names;
    std::vector<KernelInterface> interfaces;

private:
    std::shared_future<Driver> built;
};

} // namespace kgenc
