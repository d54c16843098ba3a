#pragma once
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// A stage in which axes that only ever index neighbouring dimensions have become one.
struct JoinedStage {
    Foreach stage;
    Block sizes;      ///< for the launcher, before the rest
    Expr is_dense;    ///< the condition under which it equals the original
    Renaming buffers; ///< from the new buffers to those whose memory they are, which are older
};

/// The axes may be the stage's own or those of ranges inside it, and must be the last two of some buffer. Unlike
/// `fold_axes`, it never leaves a division. Nothing if there are no such axes.
std::optional<JoinedStage> join_axes(const Foreach& stage);

} // namespace kgenc::ir
