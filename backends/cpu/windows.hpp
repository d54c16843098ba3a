#pragma once
// What the rows of a band have in common when each goes down a window.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::cpu {

/// A loop down a window, each turn of which starts with work that depends only on the row that it reads.
struct WindowRows {
    size_t place = 0; ///< of the loop in the point's body
    ir::Axis down;
    ir::Block work;
    ir::VarSet results; ///< the scalars that the rest of the turn takes from the work
};

/// Null unless the work costs more than to store its results and load them again.
std::optional<WindowRows> find_window_rows(const ir::Block& body, const ir::Var& band);

/// Where a sum's rows have nothing to share, as when they are weighted, one total takes all its terms.
void chain_unshared_sums(ir::Block& body, const ir::Var& band);

/// Whether the body stores to buffers only in statements of its own, at places that a point knows from its start.
bool can_put_off_stores(const ir::Block& body);

/// Makes such a body leave its results in element `step` of arrays, which `before` declares, and gives the stores. A C
/// compiler takes a streaming store to change all memory, so rows with one between them would share no work.
ir::Block put_off_stores(ir::Block& body, const ir::Var& step, int64_t rows, ir::Block& before);

} // namespace kgenc::cpu
