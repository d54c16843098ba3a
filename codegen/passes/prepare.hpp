#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// The passes that every target starts with. Afterwards each kernel is a launcher's statements around stages (see
/// split_stages.hpp), with no views, and the functions that it calls need only legalising.
Module prepare(Module module);

} // namespace kgenc::ir
