#pragma once
// Runs kernels through their generated launchers.
#include "runner/problem.hpp"
#include "runner/program.hpp"

namespace kgenc {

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

/// A program opened on one device. Only one may exist at a time for the same generated text.
class Device {
public:
    /// `wanted` is as in DeviceOptions. Throws Unavailable or UserError.
    Device(const Program& program, const std::string& wanted);
    Device(const ir::Module& module, const DeviceOptions& options) : Device(Program(module, options), options.device) {}
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device();

    const std::string& name() const { return chosen.name; }
    bool is_gpu() const { return chosen.is_gpu; }
    /// Of the last launch, on a device whose times mean nothing.
    std::optional<ClusterCounts> counts() const {
        return driver.counts ? driver.counts() : std::optional<ClusterCounts>();
    }

    /// It must not outlive the device.
    using Memory = std::shared_ptr<void>;
    /// Exactly so many bytes, so that a memory checker sees an access past the end.
    Memory allocate(int64_t bytes) const;
    void upload(const Memory& memory, const Array& array) const;
    /// Copies `count` times back to back, and waits.
    void copy(const Memory& to, const Memory& from, int64_t bytes, int64_t count) const;

    /// Uploads, launches once, and after a success brings the written buffers back into the problem's memory.
    LaunchResult run(const Problem& problem) const;

private:
    friend class Resident;
    void check(const char* error, std::string_view action) const;

    Program program;
    Driver driver;
    DeviceChoice chosen;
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
