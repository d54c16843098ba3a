#pragma once
// Tests one kernel on some devices against the interpreter.
#include "runner/verify/trial.hpp"

namespace kgenc {

struct TestOptions {
    uint64_t seed = 0;
    bool fast_math = false;
};

struct DeviceReport {
    int64_t cases = 0, errors = 0; ///< that agreed; the errors are refusals and faults
    int64_t judged = 0, unjudged = 0;
    std::string unsupported; ///< why the device cannot run the kernel, or empty
    std::string difference;  ///< or empty
    Inputs smallest;         ///< that show the difference
};

struct TestReport {
    int64_t valid_cases = 0;           ///< with some elements
    std::string obstacle;              ///< why the last inputs that were not valid were not
    std::vector<DeviceReport> devices; ///< in the order given
};

/// Each of `settings` fixes some of the arguments, and is tried with awkward values for the rest.
TestReport test_kernel(const ir::Kernel& kernel, const std::vector<Inputs>& settings,
                       const std::vector<const Device*>& devices, const TestOptions& options);

} // namespace kgenc
