#pragma once
// Runs kernels through their generated launchers.
#include "backends/c/interface.hpp"
#include "backends/target.hpp"
#include "runner/problem.hpp"
#include "runner/support/driver.h"
#include "runner/toolchain.hpp"

namespace kgenc {

struct DeviceOptions {
    std::string target;
    std::string device; ///< part of its name; if empty, the first GPU, else the first device
    GenerateOptions generate;
};

struct DeviceChoice {
    int number = 0;
    std::string name;
    bool is_gpu = false;
};

/// What a launcher said.
struct LaunchResult {
    kgenc_outcome outcome = KGENC_DONE;
    std::string message;
};

/// Some kernels, built for a target and opened on one device. Only one may exist at a time for the same generated text.
class Device {
public:
    /// The module's kernels are found by name. Throws Unavailable, UserError or a Diagnostic.
    Device(const ir::Module& module, const DeviceOptions& options);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    const std::string& name() const { return chosen.name; }
    bool is_gpu() const { return chosen.is_gpu; }

    /// It must not outlive the device.
    using Memory = std::shared_ptr<void>;
    /// Exactly so many bytes, so that a memory checker sees an access past the end.
    Memory allocate(int64_t bytes) const;
    /// Copies `count` times back to back, and waits.
    void copy(const Memory& to, const Memory& from, int64_t bytes, int64_t count) const;

    /// Uploads, launches once, and after a success brings the written buffers back into the problem's memory.
    LaunchResult run(const Problem& problem) const;

private:
    friend class Resident;
    void check(const char* error, std::string_view action) const;

    kgenc_driver driver{};
    DeviceChoice chosen;
    std::vector<std::string> kernel_names;
    std::vector<KernelInterface> interfaces;
};

/// A problem in a device's memory.
class Resident {
public:
    Resident(const Device& device, const Problem& problem);

    /// Launches `count` times back to back, and waits.
    LaunchResult launch(int64_t count = 1) const;
    /// Into the written buffers of the problem, or of a copy of it.
    void download(const Problem& problem) const;

private:
    Array field_value(const Field& field, const Problem& problem) const;

    const Device& device;
    int kernel = 0;
    std::map<ir::Var, Device::Memory> memories;
    std::vector<Array> field_values;
    std::vector<void*> fields;
};

} // namespace kgenc
