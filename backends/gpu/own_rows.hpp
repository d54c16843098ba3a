#pragma once
// Finds the buffers of which each point of a stage has a row, or a plane, to itself.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

struct OwnRow {
    ir::Var buffer;
    size_t leading = 0;     ///< the dimensions that number its rows
    bool is_filled = false; ///< every element is written, and none is read
    ir::Var replaces; ///< if not null, a buffer whose every element is last read just before this one's is written

    /// For a launcher: the elements of a row.
    ir::Expr length() const;
};

/// One that replaces another comes after it.
std::vector<OwnRow> own_rows(const ir::Foreach& stage);

} // namespace kgenc::gpu
