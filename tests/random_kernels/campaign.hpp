#pragma once
// Tries a range of seeds, and prints each difference and then the counts.
#include <cstdint>
#include <string>

namespace kgenc::fuzz {

/// main.cpp explains them.
struct Options {
    uint64_t seed = 0, count = 100, jobs = 1, seconds = UINT32_MAX, findings = 1, shrink = 120;
    std::string target, device, print, source;
};

/// Whether nothing differed.
bool run_campaign(const Options& options);

} // namespace kgenc::fuzz
