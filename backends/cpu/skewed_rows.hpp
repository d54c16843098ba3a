#pragma once
// Streams the rows of a transpose whose stores straddle lines. Each row keeps its last vector, and a whole line is made
// from that and the next.
#include "codegen/passes/lanes.hpp"

namespace kgenc::cpu {

/// Whether it may and should be done, for a body that can be repeated. A band has up to `most_rows`.
ir::Expr suits_skewing(const ir::Axis& band, const ir::Axis& row, const ir::Block& body, int64_t most_rows,
                       const ir::LaneSetting& setting);

/// Where a square lies in its rows.
struct SkewedSquare {
    ir::Expr is_skewed;
    ir::Expr kept;      ///< the place of the current row's last vector
    ir::Expr lead;      ///< the points before the current row's first whole line
    ir::Expr start;     ///< of the square, before it is moved back to end with the row
    ir::Expr whole_end; ///< of the squares that need not be moved back
};

/// Rewrites the last statement of the body that `suits_skewing` accepted.
void skew_store(ir::Block& body, const ir::Var& band, const ir::Axis& row, const SkewedSquare& square,
                const ir::LaneSetting& setting);

} // namespace kgenc::cpu
