#pragma once
#include "codegen/passes/address.hpp"

#include <optional>

namespace kgenc::ir {

/// A stage in which the axes that run through its buffers' last dimensions have become one.
struct FoldedStage {
    Foreach stage;
    Block sizes;          ///< for the launcher, before the rest
    Expr is_dense;        ///< the condition under which it equals the original
    Expr row_length;      ///< of the last axis that was folded
    bool divides = false; ///< whether the body still needs one of the axes, such as for a broadcast
    Renaming buffers;     ///< from the folded buffers to those whose memory they are
};

enum class Folds : uint8_t {
    Rows,    ///< the dimensions that are last in every large buffer
    Wrapped, ///< the same, and a buffer that every row reads whole is read at the point, wrapping round
};

/// Nothing if fewer than two axes can be folded, or a large buffer is indexed in another way.
std::optional<FoldedStage> fold_axes(const Foreach& stage, Folds folds = Folds::Rows);

} // namespace kgenc::ir
