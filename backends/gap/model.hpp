#pragma once
// A model for the vendor's AutoTiler, which then tiles the basic kernels in place of kgenc's driver.
#include "backends/gap/driver.hpp"

namespace kgenc::gap {

/// The two functions that describe one kernel: `launcher` with `_library` and with `_model`. `kernel` is prepared.
/// Throws a Diagnostic if a model cannot express it.
std::string model_of(const ir::Kernel& kernel, const std::string& launcher, const Driver& driver,
                     const c::Printer& printer);

} // namespace kgenc::gap
