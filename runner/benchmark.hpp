#pragma once
#include "runner/device.hpp"

namespace kgenc {

/// How much of a result was compared with the interpreter's.
enum class Coverage : uint8_t { Whole, Sample, SmallerSizes };

struct BenchmarkOptions {
    uint64_t seed = 0;
    bool fast_math = false;
    bool check_all = false; ///< however long the interpreter takes
};

struct Benchmark {
    double seconds = 0;
    int64_t bytes = 0; ///< as `least_traffic` counts them
    Coverage coverage = Coverage::Whole;
    int64_t judged = 0;
};

/// Adds the sizes that follow from shapes. Throws UserError if one that is needed does not.
Inputs with_sizes(const ir::Kernel& kernel, Inputs given);

/// Makes up what `with_sizes` left out, checks the result and times the launch. Throws UserError, also for a wrong
/// result.
Benchmark benchmark(const Device& device, const ir::Kernel& kernel, const Inputs& given,
                    const BenchmarkOptions& options);

} // namespace kgenc
