#pragma once
// A draft is source text with marks around the parts that could be simpler.
#include "codegen/ir/traverse.hpp"

#include <string>

namespace kgenc::fuzz {

/// Marks `text` as a part that `fallback`, or a part of the same `kind` inside it, may replace.
std::string part(std::string_view kind, std::string_view text, std::string_view fallback = "");

/// The source, without marks and indented.
std::string render(std::string_view draft);

/// Replaces parts for as long as the source `still_fails`.
std::string shrink(std::string draft, ir::Callback<bool(const std::string& source)> still_fails);

} // namespace kgenc::fuzz
