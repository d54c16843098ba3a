#pragma once
// A planner's free choices as data, for `kgenc tune` to search and a tuning file to keep.
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace kgenc {

/// One choice, such as "stage1.threads". Any combination of a kernel's knobs' values gives right results.
struct Knob {
    std::string name;
    std::vector<int64_t> values;
};

/// The planner chooses for a knob that is not here.
using KnobValues = std::map<std::string, int64_t>;

/// What a handle uses for one kernel when its device has exactly this name. Every value is one that its knob offers.
struct TunedPlan {
    std::string target, kernel, device;
    KnobValues knobs;
};

} // namespace kgenc
