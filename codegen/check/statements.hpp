#pragma once
// Checking a statement emits it. An error in one is reported, and the next is checked.
#include "codegen/check/expressions.hpp"

namespace kgenc::checker {

using Body = std::vector<syntax::Stmt>;

// statements.cpp

/// In the current scope.
void check_statements(Context& cx, const Body& body);
/// In a scope of its own, for a loop or a branch.
Block check_body(Context& cx, const Body& body);
void mark_precise(Block& block);

// declarations.cpp

/// A declarator's type and extents, and its converted value with the statements that that needs.
struct Declared {
    Type type = Type::Void;
    Extents extents;
    std::optional<Value> value;
    Block block;
};
Declared check_declarator(Context& cx, const syntax::Declarator& declarator, const syntax::Expr* value);
void check_declaration(Context& cx, const syntax::Stmt& stmt);
/// Declares the symbol that `make` gives. After an error the name is declared Unknown, so that its uses stay quiet.
void declare_or_poison(Context& cx, const syntax::Name& name, Callback<Symbol()> make);
/// Refuses attributes on what is not a kernel's buffer.
void expect_no_attributes(const syntax::Declarator& declarator);

// assignments.cpp

void check_assignment(Context& cx, const syntax::Stmt& stmt);
/// Converts and stores, in a place that is not a `reduce` buffer.
void assign(Context& cx, const Place& place, const Value& value);
/// Refuses a stage that both combines into a buffer and reads it.
void check_reduce_reads(const Block& stage);

// loops.cpp

/// Checks a range, and declares its index in the current scope as an enclosing index.
Axis bind_axis(Context& cx, const syntax::Binding& binding);
/// Binds more ranges, moving each from `rest` to `axes`, up to one that needs statements, which it gives instead.
using BindingList = std::span<const syntax::Binding>;
std::optional<Axis> bind_plain_axes(Context& cx, BindingList& rest, std::vector<Axis>& axes);
void limit_axes(const std::vector<syntax::Binding>& bindings);
void check_while(Context& cx, const syntax::Stmt& stmt);
void check_c_for(Context& cx, const syntax::Stmt& stmt);
void check_range_for(Context& cx, const syntax::Stmt& stmt);
void check_foreach(Context& cx, const syntax::Stmt& stmt);
/// Runs `work` as the body of a foreach, and gives that.
Block check_point(Context& cx, Callback<void()> work);

// buffers.cpp

/// A kernel's buffer or temp, with the layout that its attributes give.
Var make_buffer(Context& cx, const syntax::Declarator& declarator, Direction direction);
/// The symbol through which a routine sees `variable`. `outer` is how its caller does, if it has one.
Symbol buffer_symbol(Context& cx, const syntax::Declarator& declarator, const Var& variable, const Symbol* outer);
/// Declares a callee's buffer parameters, and its sizes from their dimensions, in the current scope.
void bind_buffers(Context& cx, const syntax::Routine& routine, const std::vector<Argument>& arguments);
/// Has the launcher refuse a launch where the condition fails, or the kernel fault if only it can tell.
void demand(Context& cx, const Expr& condition, const std::string& message, Location location);
/// A Foreach that gives every element this value.
Stmt fill_buffer(Context& cx, const Var& buffer, const Expr& value);

// signatures.cpp

/// The type and extents of a parameter, once a call has filled in what is generic.
struct Shape {
    Type type = Type::Void;
    Extents extents;
};
struct Signature {
    std::vector<Shape> parameters;
    std::vector<Symbol> generic_extents;
};
Direction direction_of(const syntax::Declarator& parameter);
bool takes_buffer(const syntax::Routine& function);
bool is_generic(Context& cx, const syntax::Routine& function);
/// Refuses what only a kernel's argument may be.
void check_parameter_form(const syntax::Declarator& parameter);
/// Refuses arguments of the wrong shape.
Signature deduce_signature(Context& cx, const syntax::Routine& routine, const std::vector<Argument>& arguments);

// functions.cpp

const Instance& instantiate(Context& cx, const syntax::Routine& function, const Signature& signature, Location call);
/// For a function that takes a buffer. Each other argument's value is what its parameter stands for.
std::optional<Value> inline_function(Context& cx, const syntax::Routine& function, const Signature& signature,
                                     const std::vector<Argument>& arguments, Location call);
void check_unused_function(Context& cx, const syntax::Routine& function);
Expansion expansion_of(const Context& cx, const Block& body);

// kernels.cpp

Kernel check_kernel(Context& cx, const syntax::Routine& routine);
/// The kernel that a statement calls, else null.
const syntax::Routine* called_kernel(Context& cx, const syntax::Stmt& stmt);
void inline_kernel(Context& cx, const syntax::Routine& routine, const syntax::Expr& call);
void check_temp(Context& cx, const syntax::Stmt& stmt);
void check_require(Context& cx, const syntax::Stmt& stmt);

} // namespace kgenc::checker
