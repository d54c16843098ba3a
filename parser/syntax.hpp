#pragma once
// The syntax tree: what the user wrote, with places, and no name resolved.
#include "parser/source.hpp"

#include <optional>
#include <string>
#include <vector>

namespace kgenc::syntax {

struct Name {
    std::string text;
    Location location;
};

struct Binding;

struct Expr {
    enum class Kind : uint8_t {
        Number,      ///< `text` is the literal as written, suffix and all
        Name,        ///< `text`; also type names, `true` and `false`
        Unary,       ///< `text` is the operator
        Binary,      ///< `text` is the operator
        Conditional, ///< condition, then, else
        Call,        ///< `text(operands)`: a call, a conversion or a buffer's element; a reduction if it has bindings
        Subscript,   ///< array, index
        List,        ///< `{operands}`
    };
    Kind kind = Kind::Number;
    Location location; ///< the whole expression
    Location focus;    ///< its operator or name
    std::string text;
    std::vector<Expr> operands;    ///< for a reduction: the arguments before the bindings, then the value
    std::vector<Binding> bindings; ///< of a reduction
};

/// `index : end` or `index : begin .. end`.
struct Binding {
    Name index;
    std::optional<Expr> begin;
    Expr end;
};

/// `[size]`, or `[]`.
struct Extent {
    std::optional<Expr> size;
    Location location;
};

/// `soa`, `aosoa(32)`, `border(clamp)` and so on.
struct Attribute {
    Name name;
    std::vector<Expr> arguments;
    Location location;
};

enum class Direction : uint8_t { Unstated, In, Out, InOut };

/// Anything declared with a type: a variable, constant, param, temp, parameter or kernel argument.
struct Declarator {
    Direction direction = Direction::Unstated;
    Name type; ///< also `auto`, and a param's `type` or `function`
    Name name;
    std::optional<std::vector<Expr>> dimensions; ///< present when there are round brackets
    std::vector<Extent> extents;
    std::vector<Attribute> attributes;
    std::optional<Expr> value;
    std::string comment; ///< the `///` lines above it, without the slashes, joined by newlines
    Location location;
};

struct Stmt {
    enum class Kind : uint8_t {
        Declare,  ///< `declarators`; `real a = 1, b[2];` gives two
        Const,    ///< the same after `const`
        Temp,     ///< `declarators`
        Assign,   ///< target, value; `text` is `=`, `+=` and so on, or `++` or `--` with no value
        Call,     ///< the call
        Require,  ///< the condition
        Block,    ///< `body`
        Precise,  ///< `body`
        If,       ///< the condition, `body`, `otherwise`
        While,    ///< the condition, `body`
        DoWhile,  ///< the condition, `body`
        For,      ///< C's: `setup`, the condition if any, `step`, `body`
        RangeFor, ///< `bindings`, `body`
        Foreach,  ///< `bindings`, `body`
        Break,
        Continue,
        Return, ///< the value if any
    };
    Kind kind = Kind::Block;
    Location location; ///< the whole of a simple statement; the keyword of one with a body
    std::string text;
    std::vector<Expr> operands;
    std::vector<Declarator> declarators;
    std::vector<Binding> bindings;
    std::vector<Stmt> body, otherwise, setup, step; ///< braces around a body leave no Block of their own
};

/// A function or a kernel.
struct Routine {
    Name result; ///< empty for a kernel
    std::vector<Extent> result_extents;
    Name name;
    std::vector<Declarator> parameters;
    std::vector<Stmt> body;
    std::string comment;
};

/// `-D name=value`. The value lies in a source file of its own.
struct Definition {
    Name name;
    Expr value;
};

/// One file and all that it imports.
struct Module {
    std::vector<Declarator> params;
    std::vector<Declarator> constants;
    std::vector<Routine> functions;
    std::vector<Routine> kernels;
    std::vector<Definition> definitions;
};

} // namespace kgenc::syntax
