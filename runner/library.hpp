#pragma once
#include "backends/target.hpp"

namespace kgenc {

/// Writes the files to a folder, runs `command` there with "-o FILE" added, and loads the shared library that it makes,
/// for the rest of the process. Libraries are kept in the user's cache. Gives the address of `symbol`.
/// Throws UserError, with the compiler's output if it fails.
void* build_and_load(const std::vector<GeneratedFile>& files, std::vector<std::string> command, const char* symbol);

} // namespace kgenc
