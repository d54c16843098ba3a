#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::cpu {

/// The stages of a prepared kernel and their plans, as lines of text.
std::string explain_plans(const ir::Kernel& kernel);

} // namespace kgenc::cpu
