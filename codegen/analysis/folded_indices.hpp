#pragma once
// Indices that a kernel brings back into range by choices of its own, such as `i > 0 ? i - 1 : 0`.
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// The index is what the rule makes of `at`, a sum of loops' indices.
struct FoldedIndex {
    Border border = Border::None;
    Expr at; ///< null if no rule is known to give it
};

class FoldedIndices {
public:
    FoldedIndices() = default;
    /// Looks at the reads of buffers that need no check.
    explicit FoldedIndices(const Kernel& kernel);

    /// `access` is the very node that the kernel held.
    FoldedIndex at(const Expr& access, size_t dimension) const;

private:
    /// With the handle, which keeps the address from being used again.
    std::map<std::pair<const ExprNode*, size_t>, std::pair<Expr, FoldedIndex>> found;
};

} // namespace kgenc::ir
