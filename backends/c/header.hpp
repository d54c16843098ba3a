#pragma once
#include "backends/c/dialect.hpp"
#include "backends/c/interface.hpp"

namespace kgenc::c {

/// What a target adds to the header that every target has.
struct HeaderStyle {
    std::string_view target;
    std::string_view includes;    ///< lines that come before everything
    std::string_view calls;       ///< the embedded file that declares its own calls, MODULE being the handle's type
    std::string_view buffer_type; ///< empty for pointers
    std::string extra;            ///< declarations that follow the kernels'
};

std::string header_text(const ir::Module& module, std::string_view name, const HeaderStyle& style);

/// The first line of every generated file.
std::string banner(std::string_view module);

/// The heads of a kernel's functions, which the header declares and the launcher defines.
struct Signatures {
    explicit Signatures(const KernelInterface& interface, const std::string& handle);
    std::string init, launch, scratch;
    std::vector<std::pair<const Field*, std::string>> pads;
};

} // namespace kgenc::c
