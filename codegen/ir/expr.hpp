#pragma once
// Expressions and variables: immutable and shared. Make them with build.hpp.
#include "codegen/ir/counted.hpp"
#include "codegen/ir/op.hpp"
#include "codegen/ir/small_vector.hpp"
#include "codegen/ir/type.hpp"
#include "parser/source.hpp"

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace kgenc::ir {

struct ExprNode;
struct Variable;
struct Function;

/// A handle to a node, or null.
class Expr {
public:
    Expr() = default;
    explicit Expr(ExprNode&& node);

    const ExprNode* operator->() const;
    const ExprNode& operator*() const;
    const ExprNode* get() const { return node ? operator->() : nullptr; }
    explicit operator bool() const { return static_cast<bool>(node); }

private:
    Counted<ExprNode> node;
};

using Operands = SmallVector<Expr, 2>;

/// A handle to a variable, or null. Handles are ordered by age, so a walk over a set or map of them is repeatable.
class Var {
public:
    Var() = default;
    /// Makes a new variable, distinct from every other whatever its name.
    explicit Var(Variable variable);

    const Variable* operator->() const;
    const Variable& operator*() const;
    explicit operator bool() const { return static_cast<bool>(node); }
    uint64_t id() const { return serial; }
    bool operator==(const Var& other) const { return serial == other.serial; }
    bool operator<(const Var& other) const { return serial < other.serial; }

private:
    Counted<Variable> node;
    uint64_t serial = 0;
};

enum class Storage : uint8_t {
    Local,  ///< a point's own scalar or fixed array, a loop's index or a function's parameter
    Size,   ///< a run-time size or a stride; I64
    Value,  ///< a kernel argument passed by value
    Table,  ///< a constant array
    Buffer, ///< a kernel argument with dimensions, or a temp
    Shared, ///< in lowered code, a fixed array that a group's threads share
};

enum class Direction : uint8_t { In, Out, InOut };
enum class Layout : uint8_t { Aos, Soa, Aosoa, View };
enum class Border : uint8_t { None, Clamp, Wrap, Mirror, Value };
/// How values meet in one place: in a `reduce` buffer, or in a reduction's total.
enum class Combine : uint8_t { None, Sum, Min, Max };

/// The launcher refuses a size, dimension or stride above this, so sums of a few cannot overflow.
constexpr int64_t largest_size = int64_t{1} << 48;

struct Variable {
    std::string name;
    Type type = Type::Void;
    Storage storage = Storage::Local;
    std::vector<int64_t> extents;
    std::vector<Expr> dimensions; ///< of a buffer: I64 expressions of sizes and by-value arguments
    Direction direction = Direction::In;
    Layout layout = Layout::Aos;
    int64_t block = 1; ///< the K of `aosoa(K)` and `view(K)`

    // The buffers behind a view. The pool's one dimension is a Size of its own; the tables have the view's dimensions.
    Var pool, offsets, steps;

    std::vector<Scalar> values; ///< of a table, in C order
    std::string comment;
    Location location;
    int64_t limit = 0; ///< if not 0, the compiler knows that this scalar lies in [0, limit]

    size_t rank() const { return dimensions.size() + extents.size(); }
    /// The product of the extents.
    int64_t elements() const;
};

inline const Variable& Var::operator*() const { return *node; }
inline const Variable* Var::operator->() const { return &*node; }

/// Where a Load is known to be in range, though the conditions around it may not hold.
enum class Readable : uint8_t { Unknown, AtEveryPoint, InEveryLane };

/// How a Load treats its indices. It is kept with the access because a called kernel brings its own attributes.
struct Access {
    uint32_t unproved = 0;        ///< bit k: index k may be out of range, so the border rule or a check applies
    Border border = Border::None; ///< for reads outside the dimensions; with Value, the value follows the indices
    bool unique = false;
    bool unchecked = false;
    Readable readable = Readable::Unknown;

    bool operator==(const Access&) const = default;
};

/// What a node, or any below it, is. Walks use it to pass over whole trees. Called functions' bodies do not count.
struct Contents {
    bool call = false;
    bool buffer = false;
    bool border = false; ///< an access with a border rule or an unproved index
    bool fault = false;  ///< a check, a checked access or a division that may be by zero
};

struct ExprNode {
    Op op = Op::Constant;
    Type type = Type::Void;
    bool precise = false; ///< a float operation that must not fuse or be approximated
    bool exact = false;   ///< an integer operation known not to overflow, divide by zero or shift too far
    Access access;
    Contents contents; ///< Expr's constructor fills this in,
    OpSet ops;         ///< and these, of the node and all below it
    Scalar value;
    Operands operands;
    Var variable;
    std::shared_ptr<const Function> function;
    std::string_view text; ///< borrowed, until an Expr makes a copy for its node
    Location location;

    /// Of a Load.
    std::span<const Expr> indices() const { return {operands.data(), variable->rank()}; }
};

inline const ExprNode& Expr::operator*() const { return *node; }
inline const ExprNode* Expr::operator->() const { return &*node; }

/// Whether an index of this Load is checked at run time.
bool is_checked(const ExprNode& access);

/// Whether two expressions have the same structure, wherever they were written.
bool same(const Expr& a, const Expr& b);

} // namespace kgenc::ir
