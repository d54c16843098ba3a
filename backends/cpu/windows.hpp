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

} // namespace kgenc::cpu
