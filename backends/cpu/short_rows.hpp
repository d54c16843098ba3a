#pragma once
// Rows that turn out at launch to be shorter than a vector, as with the channels of `(h, w, c)`. The lanes then run
// across the rows, and each point keeps its own in a local array.
#include "backends/cpu/plan.hpp"

namespace kgenc::cpu {

/// The support's routines move no more.
constexpr int64_t longest_kept_row = 16;

/// A stage whose lanes run across its rows.
struct AcrossRows {
    ir::Foreach stage; ///< in which the loops along the rows are serial
    Plan plan;
    ir::Expr condition; ///< for the launcher
    std::string reason; ///< the condition in words
};

/// Whether those routines can move the buffer's rows.
bool has_plain_rows(const ir::Variable& buffer);

/// One for each size that may be short in this way. `changing` are the buffers that the stage may write.
std::vector<AcrossRows> with_short_rows(const ir::Foreach& stage, const ir::VarSet& changing);

/// Copies each row to or from a local array with one Transfer, which the body then uses.
void stage_rows(ir::Block& body, std::span<const KeptRow> rows);

} // namespace kgenc::cpu
