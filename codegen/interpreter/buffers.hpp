#pragma once
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/interpreter/program.hpp"

namespace kgenc::interpreter {

/// Gives a temp, whose sizes are set, dense memory that is full of poison. Throws a Failure if there is not enough.
void allocate(Array& temp);

/// The memory of one run: the caller's buffers, and temps.
class Buffers {
public:
    Arrays arrays;

    /// Gives the reason if a launcher would refuse these sizes.
    std::optional<Failure> bind(const ir::Kernel& kernel, const Bindings& bindings);

private:
    Array& describe(const ir::Var& buffer, const Bindings& bindings);
    void classify(const ir::Kernel& kernel);
};

} // namespace kgenc::interpreter
