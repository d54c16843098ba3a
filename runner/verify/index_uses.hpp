#pragma once
#include "codegen/ir/module.hpp"

#include <map>

namespace kgenc {

/// How an integer argument steers a kernel. It is a guess that guides made-up inputs; the interpreter has the last
/// word.
struct IndexUse {
    std::vector<ir::Expr> limits; ///< the lengths of the axes that it indexes without proof
    bool starts_ranges = false;   ///< as the row table of a sparse matrix does
};

/// For each integer argument that reaches an index that is checked at run time, a dimension, or the length of a loop.
std::map<ir::Var, IndexUse> index_uses(const ir::Kernel& kernel);

} // namespace kgenc
