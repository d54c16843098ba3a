#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc {

/// Calls `work(begin, end)` on pieces that together cover `count` items, from several threads where there are many.
/// `work` must not throw.
void in_parallel(int64_t count, ir::Callback<void(int64_t begin, int64_t end)> work);

} // namespace kgenc
