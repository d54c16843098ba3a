#pragma once
#include "backends/target.hpp"

namespace kgenc::fuzz {

/// So many neighbouring seeds have the same knobs, so that their kernels can share a module.
constexpr uint64_t family_size = 25;

/// Every knob that the target offers for some common kind of kernel.
std::vector<Knob> offered_knobs(const Target& target);

/// None for a third of the families, which so test what users get without tuning.
KnobValues knobs_for(uint64_t seed, const std::vector<Knob>& offered);

/// Adds to $CFLAGS what keeps OpenCL from hiding a CPU's plan that fails to build and, for three families in four, what
/// makes a CPU use threads, or stores past the cache, at small sizes.
void set_test_flags(uint64_t seed);

} // namespace kgenc::fuzz
