#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Which loops may become reductions. Each kind takes in those before it.
enum class Gathering : uint8_t {
    Windows,
    LongFolds,
    /// Those too in which one turn settles some locals: the last that passes a test, or the first with the best value.
    LongChoices
};

/// The reductions that do what a For does, if it only gathers into locals in an order that changes nothing; else empty.
Block as_reductions(const Stmt& loop, Gathering wanted);

/// A For that no jump leaves, and whose index fits in I64.
bool is_plain_loop(const Stmt& stmt);

} // namespace kgenc::ir
