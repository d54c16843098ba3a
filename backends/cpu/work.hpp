#pragma once
// Estimates, for the launcher to work out, that decide how many tasks there are. They depend on sizes alone and never
// on the number of threads, so neither do any results.
#include "codegen/ir/traverse.hpp"
#include "codegen/passes/lengths.hpp"

namespace kgenc::cpu {

/// How much longer an operation takes without vectors.
constexpr int64_t scalar_slowdown = 8;

/// The operations that make a task worth another thread's while.
ir::Expr task_work();

/// The operations of one run of the block; at least 1.
ir::Expr work_of(ir::Statements block, const ir::VarSet& own);

/// Cuts `length` into equal parts of at least `least`, if it is that long, and gives their length: a multiple of
/// `granule`.
ir::Expr part_length(const ir::Expr& length, const ir::Expr& least, const ir::Expr& granule);

/// Declares a size that the launcher works out, which passes then know is not negative.
ir::Expr declare_size(ir::Block& host, std::string name, const ir::Expr& value);

/// Part `number` of an axis that is cut into parts of `length`.
ir::Axis part_of(const ir::Axis& axis, const ir::Expr& number, const ir::Expr& length, ir::Block& block);

} // namespace kgenc::cpu
