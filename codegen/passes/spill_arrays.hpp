#pragma once
// Keeps frames small, for a target whose stacks are.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Moves large local arrays into `workspace`, a buffer of bytes that each thread has to itself. There is no recursion,
/// so each has a fixed place: a function's arrays lie above those of all that it calls.
class ArraySpiller {
public:
    /// A function keeps arrays of `frame_bytes` in all.
    ArraySpiller(Var workspace, int64_t frame_bytes) : workspace(std::move(workspace)), frame_bytes(frame_bytes) {}

    /// The declaration of a moved array gains a value, which is its address. It follows legalising, and needs the
    /// routine `clear(address, bytes)`. Gives the bytes that the block and its functions use.
    int64_t run(Block& block);

private:
    Var workspace;
    int64_t frame_bytes;
    FunctionMap done;

    int64_t spill(Block& block, int64_t kept, int64_t offset) const;
    int64_t run_alone(Block& block) const;
};

} // namespace kgenc::ir
