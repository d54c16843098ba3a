#pragma once
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// So many rows become one.
constexpr int64_t joined_rows = 64;

/// Totals down a few columns of bytes or halves, such as an image's channels, as totals down many.
struct WideColumns {
    Foreach stage;        ///< whose last axis is `joined_rows` times as long
    Foreach totals;       ///< folds its results together, with the rows that were left over
    Block sizes;          ///< for the launcher, before the rest
    Block partials;       ///< declares the buffers between the two stages
    Expr is_valid;        ///< the buffers are dense, and there are few columns and many rows
    Renaming buffers;     ///< from the new buffers to those whose memory they are
    Renaming row_strides; ///< of those among them whose rows are wide
    int64_t most_columns = 0;
};

/// For rows of at most `row_bytes`. Nothing if the stage is no such total.
std::optional<WideColumns> widen_columns(const Foreach& stage, int64_t row_bytes);

} // namespace kgenc::ir
