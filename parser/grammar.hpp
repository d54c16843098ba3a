#pragma once
// The grammar's view of a file: a tree of tagged ranges of text, from which build_tree.hpp makes the syntax tree.
// Runs of operators and of `else if` are flat here, so that only brackets make this tree deep.
#include "parser/diagnostic.hpp"

namespace kgenc::syntax {

/// Each comment lists the children.
enum class Tag : uint8_t {
    Number,
    Name,
    Operator,
    Group,       ///< the expression in round brackets
    List,        ///< expressions
    Call,        ///< Name, then expressions and Bindings
    Subscripts,  ///< an expression, Extents
    Prefixed,    ///< Operators, an expression
    Infix,       ///< expressions with an Operator between each two
    Conditional, ///< any number of (condition, Operator, value), then the last value
    Binding,     ///< Name, one or two expressions

    Extent,     ///< the expression if any
    Dimensions, ///< expressions
    Attribute,  ///< Name, expressions
    Value,      ///< the expression after `=`
    Direction,
    Declarator, ///< Name, then any of Dimensions, Extents, Attributes and Value
    Parameter,  ///< a Direction if any, the type's Name, Declarator

    Variables, ///< the type's Name, Declarators; so too the next three
    Constants,
    Temps,
    Params,
    Action,   ///< a call or an assignment: a target with an Operator before or after it, and a value
    Require,  ///< the condition
    Block,    ///< statements; also the empty statement and the clauses of a `for`
    Precise,  ///< Block
    If,       ///< any number of (Operator, condition, statement), then the statement after a last `else`
    While,    ///< condition, statement
    DoWhile,  ///< statement, condition
    For,      ///< Block, the condition if any, Block, statement
    RangeFor, ///< Bindings, statement
    Foreach,  ///< Bindings, statement
    Break,
    Continue,
    Return, ///< the value if any

    Path,     ///< with its quotes or angle brackets
    Import,   ///< Path
    Kernel,   ///< Name, Parameters, Block
    Function, ///< the result's Name and Extents, Name, Parameters, Block
};

struct ParseNode {
    Tag tag;
    uint32_t lead; ///< where the blanks and comments before it begin
    uint32_t begin;
    uint32_t end;
    std::vector<ParseNode> children;
};

/// The top-level declarations that parse. The others are reported.
std::vector<ParseNode> parse_declarations(const SourceFile& file, Diagnostics& diagnostics);

/// A Name and an expression from `name=value`, or nothing after reporting an error.
std::vector<ParseNode> parse_definition(const SourceFile& file, Diagnostics& diagnostics);

} // namespace kgenc::syntax
