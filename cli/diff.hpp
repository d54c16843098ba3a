#pragma once
#include <string>
#include <string_view>

namespace kgenc {

/// The hunks of a unified diff, with three lines of context.
std::string unified_diff(std::string_view before, std::string_view after);

} // namespace kgenc
