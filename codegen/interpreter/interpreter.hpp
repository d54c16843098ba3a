#pragma once
// Runs IR. This defines what the language means, and computes its constants.
#include "codegen/interpreter/address_map.hpp"
#include "codegen/ir/module.hpp"

#include <cstddef>
#include <map>
#include <optional>

namespace kgenc {

/// Memory for one buffer, laid out as `storage_map` says.
struct BufferBinding {
    std::byte* data = nullptr;
    std::vector<int64_t> strides;
};

/// What a host program would put in the argument struct.
struct Bindings {
    std::map<ir::Var, std::vector<ir::Scalar>> values; ///< sizes, pools' lengths, and by-value arguments in C order
    std::map<ir::Var, BufferBinding> buffers;          ///< for each of `memory_of` each argument that is used
};

/// Why a run did not succeed.
struct Failure {
    enum class Kind : uint8_t {
        Refused,       ///< as by a launcher; nothing was changed
        Fault,         ///< a bad index or a division by zero
        BrokenPromise, ///< `unique` or `unchecked`
        OutOfSteps,
    };
    Kind kind;
    std::string message;
    Location location;
};

/// How far a correct target may be from the interpreter, for each element of each written buffer, by its address.
/// It is infinite where rounding could have changed a decision that the element depends on.
using Tolerances = interpreter::AddressMap<double>;

struct InterpreterOptions {
    Tolerances* tolerances = nullptr; ///< filled in if given
    std::optional<int64_t> step_limit;
};

std::optional<Failure> interpret(const ir::Kernel& kernel, const Bindings& bindings,
                                 const InterpreterOptions& options = {});

/// The value of an expression of sizes and by-value arguments, such as a dimension. Null if it faults.
std::optional<ir::Scalar> evaluate(const ir::Expr& expr, const Bindings& bindings);

/// Runs a block that has no inputs but tables, and gives the elements of `result`, a local that it declares.
/// `steps` is a budget, from which the steps taken are subtracted.
std::variant<std::vector<ir::Scalar>, Failure> evaluate_constant(const ir::Block& block, const ir::Var& result,
                                                                 int64_t& steps);

} // namespace kgenc
