#pragma once
#include "backends/target.hpp"

#include <functional>

namespace kgenc {

/// Writes the files to a folder, runs `command` there with "-o FILE" added, and loads the shared library that it makes,
/// for the rest of the process. Libraries are kept in the user's cache. Gives the address of `symbol`.
/// Throws UserError, with the compiler's output if it fails.
void* build_and_load(const std::vector<GeneratedFile>& files, std::vector<std::string> command, const char* symbol);

/// Builds in the same way, but loads nothing. `use` gets the path of what was built, which is good only during the
/// call, and gives false if that file is broken.
void with_built(const std::vector<GeneratedFile>& files, std::vector<std::string> command,
                const std::function<bool(const std::string& path)>& use);

} // namespace kgenc
