#pragma once
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// The buffer with its dimensions from `outer` to `inner` as one, which stands last of them. The others have one value.
Var with_joined_dimensions(const Variable& buffer, size_t outer, size_t inner, const Expr& length);
/// The condition under which that is the same memory.
Expr lies_densely(const Var& buffer, size_t outer, size_t inner);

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
