#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// No target has atomics on less than a word, and one on the whole word would touch the neighbours. So each stage that
/// combines into a narrow buffer combines into a wide temp instead, which a further stage folds in. It follows
/// `split_stages`.
void widen_reduce_buffers(Kernel& kernel);

/// The buffers that the block combines into, and how.
std::vector<std::pair<Var, Combine>> reduce_buffers(std::span<const Stmt> block);

} // namespace kgenc::ir
