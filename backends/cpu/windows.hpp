#pragma once
// What the rows of a band have in common when each goes down a window.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// A loop down a window, each turn of which starts with work that depends only on the row that it reads.
struct WindowRows {
    size_t place = 0; ///< of the loop in the point's body
    ir::Axis down;
    ir::Block work;
    ir::VarSet results; ///< the scalars that the rest of the turn takes from the work

    /// The rows that the window has besides its last.
    int64_t above() const;
};

/// Those whose work costs at least so much for each result.
std::vector<WindowRows> find_window_rows(const ir::Block& body, const ir::Var& band, int64_t least_cost);

/// Makes each window go by rows that the band can share. Where they have nothing in common but loads, as when they are
/// weighted, one total takes all the terms, column by column.
void order_windows(ir::Block& body, const ir::Var& band);

/// Whether the body has such a total.
bool has_weighted_window(const ir::Block& body, const ir::Var& band);

/// Whether the body stores to buffers only in statements of its own, at places that a point knows from its start,
/// and reads nothing back.
bool can_put_off_stores(const ir::Block& body);

/// Makes such a body leave its results in element `step` of arrays, which `before` declares, and gives the stores. A C
/// compiler takes a streaming store to change all memory, so rows with one between them would share no work.
ir::Block put_off_stores(ir::Block& body, const ir::Var& step, int64_t rows, ir::Block& before);

} // namespace kgenc::cpu
