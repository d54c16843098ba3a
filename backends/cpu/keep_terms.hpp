#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Where a reduction works out a costly value that a later Foreach over the same range needs again, as in a softmax,
/// leaves it meanwhile in the element that the Foreach will write. The reduction then stores to a buffer, so it may not
/// be split. `changing` are the buffers that the body may write, under any name.
void keep_terms(ir::Block& body, const ir::VarSet& changing);

} // namespace kgenc::cpu
