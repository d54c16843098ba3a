#pragma once
#include "backends/target.hpp"

namespace kgenc::cpu {

/// C99 with OpenMP and the vector extensions of gcc and clang.
Target target();

} // namespace kgenc::cpu
