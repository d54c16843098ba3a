#pragma once
// The calls of support/driver.h, for a library in this process or a program outside it.
#include "runner/support/driver.h"

#include <functional>
#include <optional>

namespace kgenc {

/// What the last launch did on a simulated cluster.
struct ClusterCounts {
    uint64_t bytes_in = 0, bytes_out = 0, copies = 0, forks = 0;
    uint64_t instructions = 0, longest_path = 0, master_instructions = 0; ///< 0 unless it ran on RISC-V
};

template <class Pointer>
using DriverCall = std::function<std::remove_pointer_t<Pointer>>;

struct Driver {
    DriverCall<decltype(kgenc_driver::describe)> describe;
    DriverCall<decltype(kgenc_driver::open)> open;
    DriverCall<decltype(kgenc_driver::close)> close;
    DriverCall<decltype(kgenc_driver::allocate)> allocate;
    DriverCall<decltype(kgenc_driver::release)> release;
    DriverCall<decltype(kgenc_driver::upload)> upload;
    DriverCall<decltype(kgenc_driver::download)> download;
    DriverCall<decltype(kgenc_driver::copy)> copy;
    DriverCall<decltype(kgenc_driver::launch)> launch;
    /// Only a simulated device has it. Its launches are counted, since their times mean nothing.
    std::function<ClusterCounts()> counts;
};

} // namespace kgenc
