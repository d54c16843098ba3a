#pragma once
// Along which axis each access runs through memory.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// The accesses to one buffer that depend on the same axes in the same way.
struct Stream {
    Var buffer;
    VarSet axes;
    Var along; ///< the axis whose next value is nearest in memory; null if the row index has none
    bool written = false;

    /// Of one point of the buffer.
    int64_t bytes() const { return bytes_of(buffer->type) * buffer->elements(); }
};

/// Over `axes` and the axes of each Reduction and Foreach in the body.
std::vector<Stream> streams_of(std::span<const Axis> axes, Statements body);

/// The position of the axis along which most of the traffic runs; the last if none has any.
size_t fastest_axis(std::span<const Axis> axes, std::span<const Stream> streams);

/// Whether more of the traffic runs along the ranges inside the body than along `axes`.
bool runs_along_ranges(std::span<const Axis> axes, Statements body);

} // namespace kgenc::ir
