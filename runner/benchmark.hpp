#pragma once
// Checks a launch at full size, and times it.
#include "runner/device.hpp"
#include "runner/verify/compare.hpp"

namespace kgenc {

/// How much of a result is compared with the interpreter's.
enum class Coverage : uint8_t { Whole, Sample, SmallerSizes };

struct BenchmarkOptions {
    uint64_t seed = 0;
    bool fast_math = false;
    bool check_all = false; ///< however long the interpreter takes
};

/// Valid inputs, and what to judge a device by.
struct Workload {
    Problem problem;
    Reference reference; ///< of `problem`, or with SmallerSizes of another
    Coverage coverage = Coverage::Whole;
    bool fast_math = false;
};

struct Measurement {
    double seconds = 0;
    std::optional<ClusterCounts> counts; ///< in place of a time, on a simulated device
    int64_t judged = 0;
    Problem result; ///< after one launch
};

struct Benchmark {
    Workload workload;
    Measurement measured;
};

/// Adds the sizes that follow from shapes. Throws UserError if one that is needed does not.
Inputs with_sizes(const ir::Kernel& kernel, Inputs given);

/// Checks the result, then times the launch. The workload is not changed. Throws UserError, also for a wrong result.
Measurement measure(const Device& device, const Workload& workload);

/// Makes up what `with_sizes` left out, and measures that.
Benchmark benchmark(const Device& device, const ir::Kernel& kernel, const Inputs& given,
                    const BenchmarkOptions& options);

} // namespace kgenc
