#pragma once
#include "backends/target.hpp"

namespace kgenc::opencl {

Target target();

} // namespace kgenc::opencl
