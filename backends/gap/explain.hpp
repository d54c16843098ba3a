#pragma once
#include "backends/gap/driver.hpp"

namespace kgenc::gap {

/// Each stage's loops, and how each buffer reaches the cores, as lines for people.
std::string explain_stages(const Driver& driver);

} // namespace kgenc::gap
