#pragma once
// What the parser refuses, so that recursive passes over the tree need no guard of their own against deep input.
// docs/limits.md states the same figures.
#include <cstddef>

namespace kgenc::syntax {

constexpr size_t max_source_bytes = size_t{16} << 20U; ///< of a module with all its imports
constexpr int max_nesting = 256;                       ///< brackets and statements inside one another
constexpr int max_expression_depth = 1000;             ///< operations that each take the result of the last
constexpr int max_statement_depth = 500;               ///< each `else if` counts as a level
constexpr int max_import_depth = 200;

} // namespace kgenc::syntax
