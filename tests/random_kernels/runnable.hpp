#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::fuzz {

/// Lowered code as the interpreter takes it: what a dialect would provide is spelt out, and every access is promised
/// to be unique, so that any race is reported.
ir::Kernel runnable(ir::Kernel kernel);

} // namespace kgenc::fuzz
