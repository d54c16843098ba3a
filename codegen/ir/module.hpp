#pragma once
#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

/// One instance of a function, for given types, extents and `precise`. It sees only its parameters and tables: the
/// checker inlines a function that takes a buffer.
///
/// A scalar `In` parameter takes any expression and may be assigned to. Every other takes a Reference to a variable of
/// the same type and extents: an `In` array is never stored to, and what is passed as `Out` or `InOut` is a local that
/// no other argument of the call refers to. The function sets all of an `Out` parameter before reading it. An array
/// result is a last `Out` parameter. A call with an `Out` or `InOut` argument is the whole value of its statement.
struct Function {
    std::string name;
    std::vector<Var> parameters;
    Type result = Type::Void;
    Block body;
    std::string comment;
    Location location;
    int group_limit = 0;  ///< not 0 for what a launcher starts on a device: the most threads that a group may have
    bool inlined = false; ///< asks the target's compiler to inline every call
};
using FunctionRef = std::shared_ptr<const Function>;

/// Two buffers that may be the very same memory, with the same shape and strides.
struct InPlace {
    Var first, second;
};

/// Calls of other kernels are inlined, and what is implicit in the source is spelled out in `body`: the implicit
/// foreach, and a Foreach that fills each temp with zeros and each `out` `reduce` buffer with its identity.
struct Kernel {
    std::string name;
    std::vector<Var> sizes;     ///< in order of first mention; the lengths of views' pools are not among them
    std::vector<Var> arguments; ///< as declared, used or not
    std::vector<Var> temps;
    Block body;
    std::vector<InPlace> in_place; ///< found by `prove_safety`
    std::string comment;
    Location location;
};

/// Functions and tables are reached through the expressions that use them.
struct Module {
    std::vector<Kernel> kernels;
};

} // namespace kgenc::ir
