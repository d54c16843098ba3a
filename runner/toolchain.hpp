#pragma once
// How each target's generated code is built and driven on this machine. A new target is a row in toolchain.cpp and a
// driver in support/.
#include "parser/diagnostic.hpp"

#include <span>

namespace kgenc {

/// The machine lacks a compiler, a driver or a device. `kgenc test` may skip such a target.
struct Unavailable : UserError {
    using UserError::UserError;
};

struct Toolchain {
    std::string_view target;
    std::string_view driver;                ///< in runner/support/
    std::string_view session = "session.h"; ///< likewise
    std::string_view source_extension;
    std::string_view compiler_variable, flags_variable;
    std::vector<std::string> compilers; ///< tried in turn where the variable is not set
    std::vector<std::string> flags, libraries;
    std::vector<std::string> embedded_headers;
    std::string_view runtime; ///< a shared library without which there is no device, if any
};

std::span<const Toolchain> all_toolchains();
const Toolchain& toolchain_for(std::string_view target);

/// By an absolute path; empty if there is none.
std::string find_program(const std::string& name);

/// The compiler, by an absolute path, and the flags. Throws Unavailable if it or the runtime is missing.
std::vector<std::string> compiler_command(const Toolchain& toolchain);

} // namespace kgenc
