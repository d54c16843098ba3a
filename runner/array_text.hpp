#pragma once
// Arrays as they are written on a command line and printed.
#include "runner/array.hpp"

namespace kgenc {

/// Reads "2.5", "1e8", "0xff", "-inf", "nan" or "true". Throws UserError if it is no number or the type cannot hold it.
ir::Scalar parse_scalar(std::string_view text, ir::Type type);

/// Reads a number, or nested lists in square brackets or braces. Throws UserError.
Array parse_array(std::string_view text, ir::Type type);

/// Nested lists on one line, which `parse_array` reads back exactly.
std::string to_text(const Array& array);

} // namespace kgenc
