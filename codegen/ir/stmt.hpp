#pragma once
// Statements are plain values: a pass takes a block and changes it. Every variable is declared in one place.
#include "codegen/ir/expr.hpp"

#include <variant>

namespace kgenc::ir {

struct Stmt;
using Block = std::vector<Stmt>;

/// `index` runs from `begin` up to `end`, which are evaluated once and have its type. Nothing assigns to it.
struct Axis {
    Var index;
    Expr begin, end;
};

/// Brings a local into scope for the rest of its block, with `value` if it is given (scalars only), else zeros. In code
/// that is ready to print, the value of an array is the address of its elements.
struct Declare {
    Var variable;
    Expr value;
    bool zeroed = true; ///< false where every element is written before it is read
};

/// `target` is a Load, which is not evaluated but names the place. With `combine`, points may meet there.
struct Store {
    Expr target, value;
    Combine combine = Combine::None;
};

/// A call or check whose result is not used.
struct Evaluate {
    Expr value;
};

struct If {
    Expr condition;
    Block then, otherwise;
};

struct For {
    Axis axis;
    Block body;
    Expr step;                  ///< positive; 1 if null. Only lowered code has one.
    bool unroll = false;        ///< asks the target's compiler to unroll it whole
    bool unroll_partly = false; ///< the same of a few turns at a time, in code for a CPU
};

struct While {
    Expr condition;
    Block body;
};

/// Of the innermost For or While. Neither leaves a Foreach or a Reduction.
struct Break {};
struct Continue {};

/// Only in a function, outside any Reduction: `remove_returns` takes it out of kernels.
struct Return {
    Expr value;
};

/// Runs the body for each point, in any order or all at once. A later axis may depend on an earlier one.
struct Foreach {
    std::vector<Axis> axes;
    Block body;
};

/// One running result of a reduction. `total` and `term` have the same type and extents.
struct Accumulator {
    Var total, term;
    Combine kind = Combine::None; ///< what `combine` does to it, where it is that simple
};

/// `start` declares the totals with their identity, and they stay in scope after the statement. For each point `body`
/// declares the terms, at its top level, and `combine` folds them into the totals. `combine` is associative and
/// commutative and sees nothing else that `body` declares, so it also merges partial totals. `body` stores only to its
/// own locals.
struct Reduction {
    std::vector<Axis> axes;
    std::vector<Accumulator> accumulators;
    Block start, body, combine;
};

/// The launcher refuses the launch, before any work, unless `condition` holds where the statement stands. It stands
/// outside any Foreach. `message` is the whole reason, such as "require(n % 2 == 0) does not hold".
struct Require {
    Expr condition;
    std::string message;
};

// Only in lowered code:

/// Every thread of the group arrives, and sees the others' earlier writes: to buffers too if `buffers`.
struct Barrier {
    bool buffers = false;
};

/// One wide access, which copies the bytes of `count` elements of a local array to or from a buffer. `to` and `from`
/// are Loads of the first elements, and the buffer's address is a multiple of the bytes copied. The local array has
/// the buffer's type, or holds narrower elements packed in U32 or U16 words.
struct Transfer {
    Expr to, from;
    int64_t count = 0;
    bool rounds_down = false; ///< any address is rounded down to that multiple; a load's, only to a word
};

/// In a launcher: runs `kernel` on `groups` groups of `group_size` threads, both I64.
struct Launch {
    std::shared_ptr<const Function> kernel;
    std::vector<Expr> arguments;
    Expr groups, group_size;
};

struct Stmt {
    std::variant<Declare, Store, Evaluate, If, For, While, Break, Continue, Return, Foreach, Reduction, Require,
                 Barrier, Transfer, Launch>
        node;
    Location location;

    template <class Node>
    Node* as() {
        return std::get_if<Node>(&node);
    }
    template <class Node>
    const Node* as() const {
        return std::get_if<Node>(&node);
    }
    template <class Node>
    bool is() const {
        return std::holds_alternative<Node>(node);
    }

    // Out of line, because every file that holds a block would otherwise compile these for all the kinds.
    Stmt(decltype(node) node, Location location = {});
    template <class Node>
        requires(!std::is_same_v<Node, Stmt> && std::is_aggregate_v<Node>)
    Stmt(Node kind) : Stmt(decltype(node)(std::move(kind))) {}
    Stmt(const Stmt& other);
    Stmt(Stmt&& other) noexcept;
    Stmt& operator=(const Stmt& other);
    Stmt& operator=(Stmt&& other) noexcept;
    ~Stmt();
};

} // namespace kgenc::ir
