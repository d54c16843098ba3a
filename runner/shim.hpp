#pragma once
// The C file that joins a generated module to a driver.
#include "backends/c/interface.hpp"
#include "runner/toolchain.hpp"

namespace kgenc {

/// `source` names the generated file to compile. Kernels are numbered as in `kernels`.
std::string shim_text(const std::vector<KernelInterface>& kernels, const std::string& handle, const std::string& source,
                      const Toolchain& toolchain);

} // namespace kgenc
