#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// For a dialect whose tables lie in constant memory, which is small, and slow where threads read different elements:
/// such reads go to a flat buffer instead, which the launcher fills.
class TableBuffers {
public:
    /// Also changes the functions that the block calls.
    void run(Block& block);
    /// The table that a buffer stands for; null for any other variable.
    Var table_of(const Var& buffer) const;

private:
    Renaming buffers, tables;
    FunctionMap functions;

    void run_alone(Block& block);
};

} // namespace kgenc::ir
