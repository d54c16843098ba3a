#pragma once
// Loops whose turns are not known at compile time. Called functions are not looked into.
#include "codegen/analysis/effects.hpp"

namespace kgenc::ir {

/// A For or a range with a bound that is not constant.
inline bool has_open_axis(const Stmt& stmt) { return !trip_count(axes_of(stmt)); }
/// The same, or a While.
inline bool is_open_loop(const Stmt& stmt) { return stmt.is<While>() || has_open_axis(stmt); }

inline bool contains_open_axis(Statements block) {
    return contains_stmt(block, [](const Stmt& stmt) { return has_open_axis(stmt); });
}

inline bool contains_open_loop(Statements block) {
    return contains_stmt(block, [](const Stmt& stmt) { return is_open_loop(stmt); });
}

/// Ranges do not count, since their points can be shared out.
inline bool contains_open_serial_loop(Statements block) {
    return contains_stmt(block, [](const Stmt& stmt) { return !is_range(stmt) && is_open_loop(stmt); });
}

/// How often the innermost statements of its longest nest run; `largest_size` if that is open.
int64_t nested_turns(const Stmt& stmt);

} // namespace kgenc::ir
