#pragma once
// What code may do, and roughly what it costs. Called functions count.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

inline bool is_buffer(const Var& variable) { return variable && variable->storage == Storage::Buffer; }

bool can_fault(const Expr& expr);
bool can_fault(Statements block);

inline bool touches_buffers(const Expr& expr) { return expr->contents.buffer; }
bool touches_buffers(Statements block);
VarSet buffers_among(const VarSet& variables);
inline bool writes_buffers(Statements block) { return !buffers_among(written_variables(block)).empty(); }
bool intersect(const VarSet& a, const VarSet& b);

/// Whether it needs the maths library or `precise`, which only a device is sure to have.
bool needs_device(const Expr& expr);

/// Whether it divides floats or calls the maths library. On a GPU each is a branch, across which no load moves.
bool has_slow_arithmetic(Statements block);

/// A statement whose points may be shared out: a Reduction or a Foreach.
inline bool is_range(const Stmt& stmt) { return stmt.is<Reduction>() || stmt.is<Foreach>(); }
inline bool has_ranges(Statements block) { return contains<Reduction>(block) || contains<Foreach>(block); }

/// The reduction of the same kind whose total is this one's whole term, so that the two may run as one; else null.
const Reduction* nested_total(const Reduction& outer);

VarSet indices_of(std::span<const Axis> axes);
/// Whether the axis runs from 0 to `size`.
bool runs_to(const Axis& axis, const Expr& size);
/// Whether the index is in range by its form alone: a constant, or one of the axes that runs to `size`.
bool is_plainly_inside(const Expr& at, const Expr& size, std::span<const Axis> axes);
/// Whether the buffer may have no element for a border rule to give, though the axes have points.
bool may_be_empty(const Variable& buffer, std::span<const Axis> axes);
/// The number of points, if every range is constant. It stops growing at `largest_size`.
std::optional<int64_t> trip_count(std::span<const Axis> axes);

/// Operations in one run of the block. A maths function counts as several, and a loop of unknown length as long.
int64_t cost_of(Statements block);
/// The same once registers hold what it reads, and a window's subscripts have become constants.
int64_t cost_in_tile(Statements block);

/// Whether the expression has one value however often it is evaluated while only `changing` change, and is harmless to
/// evaluate.
bool is_invariant(const Expr& expr, const VarSet& changing);
/// Whether a launcher can work out the ranges, which stand in a stage where `changing` change.
bool is_known(std::span<const Axis> axes, const VarSet& changing);
/// The variables that the block declares or writes.
VarSet changed_variables(Statements block);

/// `buffers`, and those that may be the same memory as one of them.
VarSet with_aliases(VarSet buffers, const Kernel& kernel);

} // namespace kgenc::ir
