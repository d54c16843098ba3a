#pragma once
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/interpreter/program.hpp"

#include <cstdlib>

namespace kgenc::interpreter {

/// The memory of one run: the caller's buffers, and temps.
class Buffers {
public:
    Arrays arrays;

    /// Gives the reason if a launcher would refuse these sizes.
    std::optional<Failure> bind(const ir::Kernel& kernel, const Bindings& bindings);

private:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    std::vector<std::unique_ptr<void, Free>> temps;

    Array& describe(const ir::Var& buffer, const Bindings& bindings);
    void allocate(Array& temp);
    void classify(const ir::Kernel& kernel);
};

} // namespace kgenc::interpreter
