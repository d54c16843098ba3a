#pragma once
// What the checker refuses for its size. docs/limits.md lists these.
#include <cstddef>
#include <cstdint>

namespace kgenc::checker::limits {

constexpr size_t dimensions = 8;
constexpr size_t extents = 8;
/// The ranges of one foreach, for or reduction.
constexpr size_t axes = 16;
constexpr int64_t array_elements = int64_t{1} << 22;
constexpr int64_t local_array_bytes = int64_t{64} * 1024;
constexpr int64_t by_value_bytes = 2048;
constexpr int64_t layout_block = int64_t{1} << 30;

/// Interpreter steps for all of a module's constants.
constexpr int64_t constant_steps = 200'000'000;
/// For conditions and ranges, which can as well be left to run time: for each, and for all.
constexpr int64_t steps_per_fold = 200'000, folding_steps = 20'000'000;
/// In all of a module's tables.
constexpr int64_t table_elements = int64_t{1} << 24;

/// Expressions and statements that calls of kernels, and of functions that take buffers, copy into one kernel.
constexpr int64_t inlined_nodes = 50'000;
/// Operations in one kernel once a target's compiler has inlined every function.
constexpr int64_t expanded_nodes = 2'000'000;
/// Operations in a dimension or a border's value, once the names in it are written out.
constexpr int launch_nodes = 200;
constexpr size_t function_instances = 10'000;
constexpr int call_depth = 64;
/// In one kernel or function. Each may nest the rest of the body one level deeper.
constexpr int returns = 500;
/// Expressions, statements, calls and constants being checked one inside another.
constexpr int nesting = 1500;

} // namespace kgenc::checker::limits
