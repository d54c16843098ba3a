#pragma once
// What differs between the chips, and the limits that the support code shares with the planner.
#include <cstdint>
#include <string_view>

namespace kgenc::gap {

constexpr int64_t cores = 8;
/// KG_LARGEST in support/handle.c. It is far beyond any L2, and lets sums of a few sizes fit in 32 bits.
constexpr int64_t largest_count = 1 << 28;
/// The runtime's defaults.
constexpr int64_t least_master_stack = 2048, least_worker_stack = 1024;

struct Chip {
    std::string_view name;
    int64_t l1_bytes;      ///< what the runtime leaves for stacks and data
    int64_t worker_stacks; ///< on GAP8 the master is a worker too
    bool has_floats;
};

/// Any name but "gap9" gives GAP8.
inline Chip chip_named(std::string_view name) {
    return name == "gap9" ? Chip{"GAP9", 128000, cores, true} : Chip{"GAP8", 64000, cores - 1, false};
}

} // namespace kgenc::gap
