#pragma once
// The devices of the gap target: the stand-in runtime, as a program for this machine or for rv32 under QEMU.
#include "backends/c/interface.hpp"
#include "backends/target.hpp"
#include "runner/driver.hpp"

namespace kgenc {

/// Part of the names of the devices that count instructions.
constexpr std::string_view emulated_cluster = "QEMU";

/// `files` are the module's and the shim's, of which `sources` are compiled when a device is opened.
Driver cluster_driver(std::vector<GeneratedFile> files, std::vector<std::string> sources,
                      std::vector<KernelInterface> kernels, const GenerateOptions& options);

} // namespace kgenc
