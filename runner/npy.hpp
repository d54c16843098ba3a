#pragma once
// NumPy's file format, versions 1 to 3.
#include "runner/array.hpp"

#include <cstdio>

namespace kgenc {

/// Any byte order and axis order; a complex array gains a last extent of 2. Throws UserError.
Array read_npy(std::FILE* file);
/// Its errors name the path.
Array read_npy(const std::string& path);

/// The bytes of a file. NumPy has no bf16, so that is written as f32.
std::string npy_bytes(const Array& array);

} // namespace kgenc
