#pragma once
// A kernel's arguments as a user gives them: by name, with logical shapes, and perhaps not all of them.
#include "codegen/ir/module.hpp"
#include "runner/array.hpp"

#include <map>

namespace kgenc {

/// Sizes and by-value arguments, as in Bindings.
using Values = std::map<ir::Var, std::vector<ir::Scalar>>;

struct BufferInput {
    Array array; ///< those that share their memory are one buffer
    std::optional<int64_t> offset, pad;
    std::optional<ir::Scalar> min, max; ///< bounds for made-up values
};

struct Inputs {
    Values values;
    std::map<ir::Var, BufferInput> buffers; ///< by the buffers of `memory_of`
    std::vector<std::string> files;         ///< that were read
};

/// One of the buffers that hold a kernel's arguments.
struct Slot {
    ir::Var buffer, argument;
    std::string name; ///< "x", or for a view's table "x.offsets"
    bool used = false, written = false;

    bool is_pool() const { return buffer == argument->pool; }
    bool is_table() const { return buffer != argument && !is_pool(); }
};
std::vector<Slot> slots_of(const ir::Kernel& kernel);

/// Reads `name=value` words and the files that they name. Throws UserError.
Inputs parse_inputs(const ir::Kernel& kernel, const std::vector<std::string>& words);

/// Whether a word's name, without any attribute, is one of the kernel's sizes or arguments.
bool applies_to(const ir::Kernel& kernel, std::string_view word);

} // namespace kgenc
