#pragma once
// Checking an expression emits the statements that it needs, and gives its value.
#include "codegen/check/context.hpp"

namespace kgenc::checker {

// expressions.cpp

Value check_expr(Context& cx, const syntax::Expr& expr);
/// Null if the call gives no value.
std::optional<Value> check_call(Context& cx, const syntax::Expr& call);
/// The function, the user's or built in, that an expression names.
Symbol resolve_function(Context& cx, const syntax::Expr& name);
Type resolve_type(Context& cx, const syntax::Expr& name);
void expect_arguments(const std::string& name, size_t expected, size_t given, Location location);

// places.cpp

/// A variable or buffer, or a part of one.
struct Place {
    Symbol* symbol = nullptr;
    std::vector<Expr> indices;
    uint32_t unproved = 0;
    Location location;
};

/// Null, with nothing emitted, if the expression is not of that form.
std::optional<Place> find_place(Context& cx, const syntax::Expr& expr);
/// A place that may be written here.
Place writable_place(Context& cx, const syntax::Expr& expr);
/// Evaluates now the indices that `changes` picks out.
void pin_indices(Context& cx, Place& place, Callback<bool(const Expr&)> changes);
/// Whether an expression loads from an array or calls a function.
bool reads_memory(const Expr& expr);
Value read_place(Context& cx, Place place);
/// What `store` takes.
Value target_of(const Place& place);
Value check_subscript(Context& cx, const syntax::Expr& expr);

// operators.cpp

Op binary_op(std::string_view symbol);
Value apply_unary(Context& cx, Op op, const Value& operand, Location location);
/// Also for Min, Max, FloorDivide, Modulo and RoundShift.
Value apply_binary(Context& cx, Op op, const Value& left, const Value& right, Location location);
/// Converts the operands to the type in which they meet, and applies `build` to each element. Real literals alone fold.
using Builder = std::function<Expr(const Values&)>;
Value apply(Context& cx, const Values& operands, Narrow narrow, Location location, const Builder& build);
/// Applies `operation` item by item if the operands are lists and literals, so that their literals still fold.
std::optional<Value> apply_to_items(const Values& operands, Location location,
                                    Callback<Value(const Values&)> operation);

// conditions.cpp

/// One bool, which is a constant if the condition is.
Expr check_condition(Context& cx, const syntax::Expr& expr);
Value check_logical(Context& cx, const syntax::Expr& expr);
Value check_conditional(Context& cx, const syntax::Expr& expr);

// builtins.cpp

std::vector<std::string> builtin_names();
bool is_builtin_function(std::string_view name);
std::optional<Value> builtin_constant(std::string_view name, Location location);
/// Whether its second argument receives a result.
bool builtin_writes(std::string_view name);
Value check_builtin(Context& cx, const std::string& name, const syntax::Expr& call);
Value apply_builtin(Context& cx, const std::string& name, const Values& arguments, Location location);

// maths.cpp

std::vector<std::string> maths_names();
/// An integer converts as a real literal would.
Value as_real(Context& cx, const Value& argument);
/// Of a name in `maths_names`.
Value apply_maths(Context& cx, const std::string& name, Values arguments, Location location);
/// `frexp` and `modf`: the result, and what the second argument receives.
std::pair<Value, Value> split_float(Context& cx, std::string_view name, const Value& argument);

// reductions.cpp

bool is_reduction(std::string_view name);
Value check_reduction(Context& cx, const syntax::Expr& call);

// constants.cpp

/// Checks an expression with `check`, and folds it to a constant if it depends on nothing and is quick to compute.
Expr fold_if_constant(Context& cx, Callback<Expr()> check);
/// The elements of a converted value after the statements that it needs. Null if it depends on the run.
std::optional<std::vector<Scalar>> compute_constant(Context& cx, Block block, const Value& value, Type type,
                                                    const Extents& extents);
[[noreturn]] void fail_not_constant(const Block& block, const Value& value, std::string_view role);
/// An integer from 1 to `most`.
int64_t check_count(Context& cx, const syntax::Expr& expr, std::string_view role, int64_t most);
/// `[]` takes its size from `given`.
Extents check_extents(Context& cx, const std::vector<syntax::Extent>& extents, const Extents& given = {});
/// A symbol for a constant with these elements.
Symbol constant_symbol(Context& cx, const syntax::Name& name, Type type, Extents extents, std::vector<Scalar> elements);
/// The expression in terms of sizes and by-value arguments alone, or null.
Expr launch_expression(const Context& cx, const Expr& expr);
/// The same, for one that is copied to each use of a name. Null too if it is long, since a chain of names can double
/// it.
Expr short_launch_expression(const Context& cx, const Expr& expr);

// calls.cpp

/// `value` gives the type and extents also of a place, for an `out` or `inout` parameter, and of a whole buffer.
struct Argument {
    Value value;
    std::optional<Place> place;
    const Symbol* buffer = nullptr;
    Location location;
};
Argument buffer_argument(const Symbol& buffer, Location location);
std::vector<Argument> check_arguments(Context& cx, const syntax::Routine& routine, const syntax::Expr& call);
std::optional<Value> call_function(Context& cx, const syntax::Routine& function, std::vector<Argument> arguments,
                                   Location location);

/// A function of <special> converts its last argument as a maths function does, so `sinc(pi * i)` takes its type from
/// its surroundings.
std::optional<Value> call_special_function(Context& cx, const syntax::Routine& function,
                                           std::vector<Argument> arguments, Location location);

} // namespace kgenc::checker
