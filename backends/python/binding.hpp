#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc {

std::string python_file_name(std::string_view module);

/// A Python module with a typed function for each kernel, which calls the launchers of `targets` in a shared library.
std::string python_binding(const ir::Module& module, const std::string& name, const std::vector<std::string>& targets);

} // namespace kgenc
