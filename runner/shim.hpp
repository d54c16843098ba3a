#pragma once
// The C file that joins a generated module to a driver, and the values that its launches take.
#include "backends/c/interface.hpp"
#include "runner/toolchain.hpp"

namespace kgenc {

/// In the order that `kgenc_driver::launch` takes them.
std::vector<Field> launch_fields(const KernelInterface& interface);

/// `source` names the generated file to compile. Kernels are numbered as in `kernels`.
std::string shim_text(const std::vector<KernelInterface>& kernels, const std::string& handle, const std::string& source,
                      const Toolchain& toolchain);

} // namespace kgenc
