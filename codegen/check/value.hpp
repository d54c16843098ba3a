#pragma once
// What an expression gives, and the rules by which values meet and convert.
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/syntax.hpp"

#include <functional>

namespace kgenc::checker {

using namespace ir;

struct Context;
using Extents = std::vector<int64_t>;

/// A number with no type of its own.
struct Literal {
    Wide integer = 0;
    double real = 0;
    bool is_real = false;
    bool wraps = false;      ///< it came from `~`, so it need not fit its type
    bool overflowed = false; ///< folding it passed 64 bits
    Location truncated;      ///< an integer division within it that dropped a fraction
};

/// What a value is while its type is still open.
enum class Open : uint8_t { No, Integer, Real };

/// A typed value, an open one, or a list. A typed array is the expression for its element at `slot(0)`, `slot(1)` and
/// so on, so that scalars and arrays share every operation and no array is stored until it must be.
struct Value {
    Expr expr;
    Extents extents;
    Location location;

    Open open = Open::No;
    std::optional<Literal> literal;
    /// Of an open value that is no literal. It takes the type that is wanted and gives a typed value, perhaps of
    /// another type. It may emit statements, so it is called once.
    std::shared_ptr<std::function<Value(Type)>> resolve;
    std::vector<Literal> choices; ///< all that an open value can be, where that is known

    std::vector<Value> items; ///< of a list

    Type type() const { return expr->type; }
    bool is_list() const { return !items.empty(); }
    bool is_array() const { return !extents.empty(); }
    /// The same shape and place, with other elements.
    Value with(Expr element) const { return {std::move(element), extents, location}; }
};
using Values = std::vector<Value>;

// literals.cpp

Value literal_value(const Literal& literal, Location location);
Value parse_number(const syntax::Expr& number);
/// Of integer literals alone; `right` is ignored by a unary operation.
Value fold_integers(Op op, const Literal& left, const Literal& right, Location location);
/// Whether the type holds the literal exactly.
bool fits(const Literal& literal, Type type);
/// With no loss: an I64, U64 or F64.
Expr widest_constant(const Literal& literal);
/// Rounds once. Only a `written` conversion may lose range.
Expr literal_as(Context& cx, const Value& value, Type type, bool written);

// conversions.cpp

/// Narrow operands widen for arithmetic, and may stay as they are where one of them is chosen.
enum class Narrow : uint8_t { Widens, Kept };

/// Gives what `build` makes of the type in which the operands meet: now, or once an open type is settled.
Value with_common_type(const Values& operands, Narrow narrow, Location location, std::function<Value(Type)> build);
Value open_value(Open open, Extents extents, Location location, std::function<Value(Type)> resolve);
/// Gives an open value or a list a type, `wanted` if it can. Void asks for the default.
Value settle(Context& cx, const Value& value, Type wanted = Type::Void);
/// Makes an operand the type in which it meets the others.
Value coerce(Context& cx, const Value& value, Type type);
/// For a place that receives the value. A list stays a list.
Value convert_implicitly(Context& cx, const Value& value, Type type);
Value convert_as_written(Context& cx, const Value& value, Type type);
bool converts_implicitly(Context& cx, const Expr& value, Type type);
Value as_condition(Context& cx, const Value& value);
/// One integer, as an I64. `role` says what it is for, such as "an index".
Expr as_index(Context& cx, const Value& value, std::string_view role);
/// Whether the value, or the list, is real but has no float type of its own.
bool is_open_real(const Value& value);
/// The type that `auto` takes.
Type deduce_type(const Values& values, Location location);
/// Such as "f32[3]".
std::string describe(Type type, const Extents& extents);

// arrays.cpp

/// Stands for the index of an array value's `k`th extent.
const Var& slot(size_t k);
Value value_of(const Var& variable, Location location);
/// The variable of which the value is the whole, else null.
Var whole_variable(const Value& value);
/// Of a typed array, at an index that is in range.
Value element_of(const Value& array, const Expr& position);
Value make_list(Values items, Location location);
/// Turns a list into an array, which is open if its items are.
Value flatten(Context& cx, const Value& value);
/// The elements in C order, if a converted value is made of constants.
std::optional<std::vector<Scalar>> constant_elements(const Value& value);
/// Those of the operands that are arrays, which must agree.
Extents common_extents(const Values& operands, Location location);
/// The same for typed operands. A scalar among arrays is evaluated now, once.
Extents broadcast(Context& cx, Values& operands, Location location);
/// The value must have these extents, or be a scalar.
void expect_extents(const Value& value, const Extents& extents);
/// Stores a converted value in `target`, whose expression is a Load.
void store(Context& cx, const Value& target, const Value& value, Combine combine = Combine::None);
/// Declares a local that starts as a converted value.
void initialise(Context& cx, const Var& variable, const Value& value);
/// Evaluates a typed value now, into a new local.
Value copy_of(Context& cx, std::string name, const Value& value);
/// The same, unless it is a constant or a whole variable already.
Value evaluated(Context& cx, std::string name, const Value& value);

} // namespace kgenc::checker
