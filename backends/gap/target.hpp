#pragma once
// Tiled C for the clusters of GAP8 and GAP9.
#include "backends/target.hpp"

namespace kgenc::gap {

Target target();

/// A strict implementation of the chips' runtime for a host, or for plain RISC-V under QEMU.
std::vector<GeneratedFile> stand_in_files();

} // namespace kgenc::gap
