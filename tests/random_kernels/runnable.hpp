#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::fuzz {

/// Lowered code as the interpreter takes it: what a dialect would provide is spelt out.
ir::Kernel runnable(ir::Kernel kernel, bool in_place);

/// Promises that every access is unique, so that the interpreter reports any race.
ir::Kernel promising_no_races(ir::Kernel kernel);

} // namespace kgenc::fuzz
