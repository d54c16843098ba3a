#pragma once
#include "backends/target.hpp"

namespace kgenc::cuda {

Target target();

} // namespace kgenc::cuda
