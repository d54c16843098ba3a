#pragma once
#include "codegen/ir/module.hpp"

#include <map>
#include <set>
#include <type_traits>

namespace kgenc::ir {

/// A borrowed callable, far cheaper to compile than std::function.
template <class Signature>
class Callback;
template <class Result, class... Arguments>
class Callback<Result(Arguments...)> {
public:
    template <class Callable>
        requires(std::is_invocable_r_v<Result, const Callable&, Arguments...> && !std::is_function_v<Callable>)
    Callback(const Callable& callable)
        : object(&callable), invoke([](const void* self, Arguments... arguments) -> Result {
              return (*static_cast<const Callable*>(self))(std::forward<Arguments>(arguments)...);
          }) {}
    Result operator()(Arguments... arguments) const { return invoke(object, std::forward<Arguments>(arguments)...); }

private:
    const void* object;
    Result (*invoke)(const void*, Arguments...);
};

using VarSet = std::set<Var>;

/// A statement's own expressions that are not null, and its own blocks, in the order that they run.
SmallVector<Expr*, 4> expressions_of(Stmt& stmt);
SmallVector<const Expr*, 4> expressions_of(const Stmt& stmt);
SmallVector<Block*, 3> blocks_of(Stmt& stmt);
SmallVector<const Block*, 3> blocks_of(const Stmt& stmt);
/// Of a For, Foreach or Reduction; else none.
std::span<const Axis> axes_of(const Stmt& stmt);

/// Any run of statements.
using Statements = std::span<const Stmt>;
inline Statements only(const Stmt& stmt) { return {&stmt, 1}; }

/// Visits every node, parents first. No walk enters a called function.
void visit(const Expr& expr, Callback<void(const Expr&)> visitor);
void visit_exprs(Statements block, Callback<void(const Expr&)> visitor);
/// Only those with one of the operations, passing over the trees that have none.
void visit_exprs(Statements block, OpSet ops, Callback<void(const Expr&)> visitor);
void visit_stmts(Statements block, Callback<void(const Stmt&)> visitor);
bool contains(const Expr& expr, Callback<bool(const Expr&)> test);
/// Tests only each statement's own expressions, and not their parts.
bool contains_root(Statements block, Callback<bool(const Expr&)> test);
bool contains_expr(Statements block, Callback<bool(const Expr&)> test);
bool contains_op(Statements block, OpSet ops);
bool contains_stmt(Statements block, Callback<bool(const Stmt&)> test);
template <class Node>
bool contains(Statements block) {
    return contains_stmt(block, [](const Stmt& stmt) { return stmt.is<Node>(); });
}

/// Visits every Load and Reference, saying whether it is written. What is passed `InOut` is visited as both.
void visit_accesses(Statements block, Callback<void(const Expr& access, bool written)> visitor);

/// Rebuilds bottom up: `change` gets each node with its operands already changed. Stores' targets are included.
Expr rewrite(const Expr& expr, Callback<Expr(const Expr&)> change);
void rewrite_exprs(Block& block, Callback<Expr(const Expr&)> change);
/// The same, for a `change` that leaves every operation but `ops` alone. Trees without them cost nothing.
Expr rewrite(const Expr& expr, OpSet ops, Callback<Expr(const Expr&)> change);
void rewrite_exprs(Block& block, OpSet ops, Callback<Expr(const Expr&)> change);
/// Replaces each statement, innermost first, by what `change` appends to `out`.
void rewrite_stmts(Block& block, Callback<void(Stmt&& stmt, Block& out)> change);
/// The same for those that `wanted` picks. A block with none of them is not built again.
void rewrite_stmts(Block& block, Callback<bool(const Stmt&)> wanted, Callback<void(Stmt&& stmt, Block& out)> change);
/// Replaces each outermost Foreach by what `change` appends to `out`. New stages take its location.
void rewrite_stages(Block& host, Callback<void(Foreach&& stage, Block& out)> change);
/// Lets `change` edit each statement where it stands, innermost first.
void edit_stmts(Block& block, Callback<void(Stmt&)> change);

/// Replaces loads of scalars.
using Substitution = std::map<Var, Expr>;
Expr substitute(const Expr& expr, const Substitution& values);
void substitute(Block& block, const Substitution& values);
/// Replaces every expression that is the same as `value`.
void replace_value(Block& block, const Expr& value, const Expr& other);
/// Replaces variables wherever they are declared or used.
using Renaming = std::map<Var, Var>;
void rename(Block& block, const Renaming& renaming);
/// A copy that declares variables of its own, so that it can stand beside the original. Those that `renaming` maps
/// already are replaced as it says; the new ones are added to it.
Block clone(Block block, Renaming& renaming);
Block clone(Block block);

VarSet variables_of(const Expr& expr);
bool mentions(const Expr& expr, const VarSet& variables);
VarSet read_variables(Statements block);
/// Those stored to, or passed to be written; a declaration does not count.
VarSet written_variables(Statements block);
/// The same, once for each write.
void visit_written(Statements block, Callback<void(const Var&)> visitor);
VarSet declared_variables(Statements block);
/// Used but not declared.
VarSet free_variables(Statements block);
/// In order of first use.
std::vector<Var> free_variables_in_order(Statements block);

/// Every function called, directly or not, once, callees first. Launched kernels count.
std::vector<FunctionRef> called_functions(Statements block);
/// Applies `change` to a copy of each such function, callees first, and makes the calls use the copies. `done` maps
/// originals to copies, so that kernels that share a function go on sharing it.
using FunctionMap = std::map<FunctionRef, FunctionRef>;
void rewrite_functions(Block& block, FunctionMap& done, Callback<void(Function&)> change);

/// Whether a Break or Continue in the block belongs to a loop around it.
bool jumps_out(Statements block);

} // namespace kgenc::ir
