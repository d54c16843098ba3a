#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc {

/// For people, of a kernel that `prove_safety` has seen: its launch conditions, the buffers that may be the same
/// memory, and the checks left at run time, each with its place and reason. Headings start at the margin, entries are
/// indented by two spaces, and every line ends in a newline.
std::string remaining_checks(const ir::Kernel& kernel);

} // namespace kgenc
