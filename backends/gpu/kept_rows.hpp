#pragma once
// Finds the rows or columns that a point reads more than once.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// Reads that are in range all along `axis` at every point of the stage.
struct KeptReads {
    ir::Axis axis;
    std::vector<ir::Expr> loads;
};

KeptReads kept_reads(const ir::Foreach& stage, bool along_rows = true);

/// Whether the statement is a range over the same values as `axis`.
bool runs_over(const ir::Stmt& stmt, const ir::Axis& axis);

/// The statements over which registers can stand for the buffers of `loads`. They follow any that fill the buffers
/// before their first read, and end at the next change.
ir::Statements steady_part(ir::Statements body, std::span<const ir::Expr> loads);

} // namespace kgenc::gpu
