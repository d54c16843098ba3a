#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A table that also depends on a launch's arguments. `fill` must run for every entry before the table is used.
struct LaunchTable {
    Var buffer;
    Axis entries;
    Block fill;
};

enum class Tabulated : uint8_t {
    Costly, ///< whatever takes more operations than a look-up
    Curves, ///< only what gives a byte through the maths library, and always in a launch table
};

/// Replaces each costly function of one 8-bit value by a table of its 256 results, in the body of a stage over `axes`.
/// An element of a buffer counts only if its indices use all the axes, since what is broadcast is better hoisted.
/// `unstable` are the buffers that the block may write, under any name. With `launch_tables`, the function may also use
/// the other values from outside the block.
void tabulate(Block& block, const VarSet& axes, const VarSet& unstable, std::vector<LaunchTable>* launch_tables,
              Tabulated which = Tabulated::Costly);

} // namespace kgenc::ir
