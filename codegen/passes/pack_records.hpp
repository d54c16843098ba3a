#pragma once
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// In elements.
constexpr int64_t longest_record = 16;

/// A stage that sees a buffer such as `rgb(h, w, 3)` as `rgb(h, w)[3]`, whose rows are long enough for wide accesses.
struct PackedStage {
    Foreach stage;
    Expr is_dense;    ///< the condition under which it equals the original
    Renaming buffers; ///< from the new buffers to those whose memory they are
};

/// Nothing if no buffer has a short, constant last dimension that each point goes over by itself.
std::optional<PackedStage> pack_records(const Foreach& stage);

/// The stage as it is when `size` has this value.
PackedStage fix_size(const Foreach& stage, const Var& size, int64_t value);

} // namespace kgenc::ir
