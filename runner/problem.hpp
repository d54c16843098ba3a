#pragma once
// One launch's arguments, complete and laid out in host memory.
#include "codegen/interpreter/interpreter.hpp"
#include "runner/geometry.hpp"
#include "runner/inputs.hpp"

namespace kgenc {

/// It differs between buffers, so that copied padding shows, and is a signalling NaN, which arithmetic changes.
ir::Scalar poison_for(ir::Type type, size_t buffer);

struct Buffer : Slot {
    Geometry geometry;
    Array allocation; ///< those that share their memory are one buffer
    Shape shape;      ///< the geometry's, except that a pool keeps the shape that it was given in
    ir::Scalar poison;

    /// The elements in their logical order.
    Array contents() const;
    bool padding_is_intact() const;
};

struct Problem {
    const ir::Kernel* kernel = nullptr;
    Values values;
    std::vector<Buffer> buffers; ///< those that are used or are outputs

    /// Null for one that is not there.
    const Buffer* find(const ir::Var& buffer) const;
    /// A copy with memory of its own for what the kernel writes: the same values, or with `blank` zeros.
    Problem with_own_outputs(bool blank = false) const;
};

/// The least pool that holds every element of a view whose tables are given.
int64_t pool_length_for(const ir::Var& view, const Inputs& inputs);

/// Solves the sizes, and makes zeros of `out` buffers that are not given. The problem may share the inputs' memory.
/// Throws UserError for what is missing or does not fit.
Problem make_problem(const ir::Kernel& kernel, Inputs inputs);

/// Runs the problem in its own memory, after refusing the overlaps that a launcher refuses.
std::optional<Failure> interpret(const Problem& problem, const InterpreterOptions& options = {});

/// The message, with the kernel and the place if it has one.
std::string to_text(const Failure& failure, const ir::Kernel& kernel);

} // namespace kgenc
