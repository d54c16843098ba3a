#include "codegen/ir/traverse.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/ir/id_map.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

inline std::span<Axis> mutable_axes(Stmt& stmt) {
    if (auto* loop = stmt.as<For>()) return {&loop->axis, 1};
    if (auto* points = stmt.as<Foreach>()) return points->axes;
    if (auto* reduction = stmt.as<Reduction>()) return reduction->axes;
    return {};
}

// The walks take most of the compiler's time, so they make no lists, and their steps are templates that inline.

template <class Action>
[[gnu::always_inline]] inline void for_each_root(const Stmt& constant_stmt, const Action& action) {
    Stmt& stmt = const_cast<Stmt&>(constant_stmt);
    const auto each = [&](auto&... exprs) { ((exprs ? action(exprs) : void()), ...); };
    if (auto* declaration = stmt.as<Declare>()) return each(declaration->value);
    if (auto* store = stmt.as<Store>()) return each(store->value, store->target);
    for (Axis& axis : mutable_axes(stmt)) each(axis.begin, axis.end);
    if (auto* evaluation = stmt.as<Evaluate>()) each(evaluation->value);
    if (auto* branch = stmt.as<If>()) each(branch->condition);
    if (auto* loop = stmt.as<For>()) each(loop->step);
    if (auto* loop = stmt.as<While>()) each(loop->condition);
    if (auto* exit = stmt.as<Return>()) each(exit->value);
    if (auto* requirement = stmt.as<Require>()) each(requirement->condition);
    if (auto* transfer = stmt.as<Transfer>()) each(transfer->from, transfer->to);
    if (auto* launch = stmt.as<Launch>()) {
        for (Expr& argument : launch->arguments) each(argument);
        each(launch->groups, launch->group_size);
    }
}

template <class Action>
void for_each_block(const Stmt& constant_stmt, const Action& action) {
    Stmt& stmt = const_cast<Stmt&>(constant_stmt);
    const auto each = [&](auto&... blocks) { (action(blocks), ...); };
    if (stmt.is<Declare>() || stmt.is<Store>()) return;
    if (auto* branch = stmt.as<If>()) return each(branch->then, branch->otherwise);
    if (auto* loop = stmt.as<For>()) return each(loop->body);
    if (auto* loop = stmt.as<While>()) return each(loop->body);
    if (auto* points = stmt.as<Foreach>()) return each(points->body);
    if (auto* reduction = stmt.as<Reduction>()) each(reduction->start, reduction->body, reduction->combine);
}

/// `Run` is a Block, or Statements that must not change.
template <class Run, class Action>
void for_each_stmt(Run&& block, const Action& action) {
    for (auto& stmt : block) {
        action(stmt);
        for_each_block(stmt, [&](Block& inner) { for_each_stmt(inner, action); });
    }
}

template <class Action>
void for_each_node(const Expr& expr, const Action& action) {
    action(expr);
    for (const Expr& operand : expr->operands)
        operand->operands.empty() ? action(operand) : for_each_node(operand, action);
}

template <class Action>
void for_each_node(Statements block, const Action& action) {
    for_each_stmt(
        block, [&](const Stmt& stmt) { for_each_root(stmt, [&](const Expr& root) { for_each_node(root, action); }); });
}

template <class Action>
void for_each_declared(Statements block, const Action& action) {
    for_each_stmt(block, [&](const Stmt& stmt) {
        if (const auto* declaration = stmt.as<Declare>()) return action(declaration->variable);
        for (const Axis& axis : axes_of(stmt)) action(axis.index);
    });
}

/// Visits the nodes with one of the operations, parents first.
template <class Action>
void for_each_op(const Expr& expr, OpSet ops, const Action& action) {
    if (ops.has_any(expr->op)) action(expr);
    for (const Expr& operand : expr->operands)
        if (operand->ops.has_any(ops)) for_each_op(operand, ops, action);
}

template <class Action>
void for_each_op(const Stmt& stmt, OpSet ops, const Action& action) {
    for_each_root(stmt, [&](const Expr& root) {
        if (root->ops.has_any(ops)) for_each_op(root, ops, action);
    });
}

// These walks give null for a tree that stays as it is, since to count its owners would take most of their time.

template <class Change>
Operands changed_operands(const Expr& expr, const Change& change) {
    const Operands& old = expr->operands;
    Operands operands;
    for (size_t k = 0; k < old.size(); k++) {
        Expr changed = change(old[k]);
        if (!changed) continue;
        while (operands.size() < k) operands.push_back(old[operands.size()]);
        operands.push_back(std::move(changed));
    }
    while (!operands.empty() && operands.size() < old.size()) operands.push_back(old[operands.size()]);
    return operands;
}

Expr rewritten(const Expr& expr, OpSet ops, const Callback<Expr(const Expr&)>& change) {
    Operands operands = changed_operands(expr, [&](const Expr& operand) {
        return operand->ops.has_any(ops) ? rewritten(operand, ops, change) : Expr();
    });
    if (operands.empty()) {
        Expr changed = ops.has_any(expr->op) ? change(expr) : Expr();
        return changed.get() == expr.get() ? Expr() : std::move(changed);
    }
    // A node that folds to one of its operands, of which it then has at most three, has been through `change` already.
    const ExprNode* done[3] = {};
    for (size_t k = 0; k < std::min(operands.size(), std::size(done)); k++) done[k] = operands[k].get();
    Expr rebuilt = with_operands(expr, std::move(operands));
    return !ops.has_any(rebuilt->op) || std::ranges::count(done, rebuilt.get()) > 0 ? std::move(rebuilt)
                                                                                    : change(rebuilt);
}

Expr substituted(const Expr& expr, const Substitution& values) {
    if (expr->operands.empty()) {
        const auto found = expr->op == Op::Load ? values.find(expr->variable) : values.end();
        return found == values.end() || found->second.get() == expr.get() ? Expr() : found->second;
    }
    Operands operands = changed_operands(expr, [&](const Expr& operand) { return substituted(operand, values); });
    return operands.empty() ? Expr() : with_operands(expr, std::move(operands));
}

Expr renamed(const Expr& expr, const Renaming& renaming) {
    Operands operands = changed_operands(expr, [&](const Expr& operand) { return renamed(operand, renaming); });
    const auto found = expr->variable ? renaming.find(expr->variable) : renaming.end();
    if (found == renaming.end()) return operands.empty() ? Expr() : with_operands(expr, std::move(operands));
    ExprNode node = *expr;
    node.variable = found->second;
    if (!operands.empty()) node.operands = std::move(operands);
    return make(std::move(node));
}

void replace(Expr& root, Expr changed) {
    if (changed) root = std::move(changed);
}

template <class Visitor>
void visit_reads(const Expr& expr, const Visitor& visitor) {
    for (size_t k = 0; k < expr->operands.size(); k++) {
        const Expr& operand = expr->operands[k];
        const bool passed = expr->op == Op::Call && operand->op == Op::Reference;
        const Direction direction = passed ? expr->function->parameters[k]->direction : Direction::In;
        if (direction != Direction::Out) visit_reads(operand, visitor);
        if (direction != Direction::In) visitor(operand, true);
    }
    if (expr->variable) visitor(expr, false);
}

template <class Visitor>
void for_each_access(Statements block, const Visitor& visitor) {
    for_each_stmt(block, [&](const Stmt& stmt) {
        const Expr* target = nullptr;
        if (const auto* store = stmt.as<Store>()) target = &store->target;
        if (const auto* transfer = stmt.as<Transfer>()) target = &transfer->to;
        for_each_root(stmt, [&](const Expr& root) {
            if (&root != target) visit_reads(root, visitor);
        });
        if (target == nullptr) return;
        for (const Expr& operand : (*target)->operands) visit_reads(operand, visitor);
        visitor(*target, true);
    });
}

template <class Change>
Expr with_functions(const Expr& expr, const Change& change) {
    if (!expr->contents.call) return expr;
    ExprNode node = *expr;
    for (Expr& operand : node.operands) operand = with_functions(operand, change);
    if (node.function) node.function = change(node.function);
    return Expr(std::move(node));
}

void collect_functions(Statements block, std::set<FunctionRef>& seen, std::vector<FunctionRef>& order) {
    const auto add = [&](const FunctionRef& function) {
        if (!seen.insert(function).second) return;
        collect_functions(function->body, seen, order);
        order.push_back(function);
    };
    for_each_stmt(block, [&](const Stmt& stmt) {
        for_each_op(stmt, Op::Call, [&](const Expr& call) { add(call->function); });
        if (const auto* launch = stmt.as<Launch>()) add(launch->kernel);
    });
}

} // namespace

SmallVector<Expr*, 4> expressions_of(Stmt& stmt) {
    SmallVector<Expr*, 4> found;
    for_each_root(stmt, [&](Expr& root) { found.push_back(&root); });
    return found;
}

SmallVector<const Expr*, 4> expressions_of(const Stmt& stmt) {
    SmallVector<const Expr*, 4> found;
    for_each_root(stmt, [&](const Expr& root) { found.push_back(&root); });
    return found;
}

SmallVector<Block*, 3> blocks_of(Stmt& stmt) {
    SmallVector<Block*, 3> found;
    for_each_block(stmt, [&](Block& inner) { found.push_back(&inner); });
    return found;
}

SmallVector<const Block*, 3> blocks_of(const Stmt& stmt) {
    SmallVector<const Block*, 3> found;
    for_each_block(stmt, [&](const Block& inner) { found.push_back(&inner); });
    return found;
}

std::span<const Axis> axes_of(const Stmt& stmt) { return mutable_axes(const_cast<Stmt&>(stmt)); }

void visit(const Expr& expr, Callback<void(const Expr&)> visitor) { for_each_node(expr, visitor); }

void visit_exprs(Statements block, Callback<void(const Expr&)> visitor) { for_each_node(block, visitor); }

void visit_exprs(Statements block, OpSet ops, Callback<void(const Expr&)> visitor) {
    for_each_stmt(block, [&](const Stmt& stmt) { for_each_op(stmt, ops, visitor); });
}

void visit_stmts(Statements block, Callback<void(const Stmt&)> visitor) { for_each_stmt(block, visitor); }

bool contains(const Expr& expr, Callback<bool(const Expr&)> test) {
    if (test(expr)) return true;
    for (const Expr& operand : expr->operands)
        if (contains(operand, test)) return true;
    return false;
}

bool contains_root(Statements block, Callback<bool(const Expr&)> test) {
    return contains_stmt(block, [&](const Stmt& stmt) {
        bool found = false;
        for_each_root(stmt, [&](const Expr& root) { found = found || test(root); });
        return found;
    });
}

bool contains_expr(Statements block, Callback<bool(const Expr&)> test) {
    return contains_root(block, [&](const Expr& root) { return contains(root, test); });
}

bool contains_op(Statements block, OpSet ops) {
    return contains_root(block, [&](const Expr& root) { return root->ops.has_any(ops); });
}

bool contains_stmt(Statements block, Callback<bool(const Stmt&)> test) {
    for (const Stmt& stmt : block) {
        bool found = test(stmt);
        for_each_block(stmt, [&](const Block& inner) { found = found || contains_stmt(inner, test); });
        if (found) return true;
    }
    return false;
}

void visit_accesses(Statements block, Callback<void(const Expr&, bool)> visitor) { for_each_access(block, visitor); }

Expr rewrite(const Expr& expr, Callback<Expr(const Expr&)> change) { return rewrite(expr, all_ops, change); }

void rewrite_exprs(Block& block, Callback<Expr(const Expr&)> change) { rewrite_exprs(block, all_ops, change); }

Expr rewrite(const Expr& expr, OpSet ops, Callback<Expr(const Expr&)> change) {
    Expr changed = rewritten(expr, ops, change);
    if (!changed) return expr;
    return changed;
}

void rewrite_exprs(Block& block, OpSet ops, Callback<Expr(const Expr&)> change) {
    for_each_stmt(block, [&](Stmt& stmt) {
        for_each_root(stmt, [&](Expr& root) {
            if (root->ops.has_any(ops)) replace(root, rewritten(root, ops, change));
        });
    });
}

void rewrite_stmts(Block& block, Callback<void(Stmt&&, Block&)> change) {
    rewrite_stmts(
        block, [](const Stmt&) { return true; }, change);
}

void rewrite_stmts(Block& block, Callback<bool(const Stmt&)> wanted, Callback<void(Stmt&&, Block&)> change) {
    Block out;
    auto unmoved = block.begin();
    const auto move_up_to = [&](Block::iterator end) {
        out.reserve(block.size());
        for (; unmoved != end; ++unmoved) out.push_back(std::move(*unmoved));
    };
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
        for_each_block(*stmt, [&](Block& inner) { rewrite_stmts(inner, wanted, change); });
        if (!wanted(*stmt)) continue;
        move_up_to(stmt);
        change(std::move(*unmoved++), out);
    }
    if (unmoved == block.begin()) return;
    move_up_to(block.end());
    block = std::move(out);
}

void rewrite_stages(Block& host, Callback<void(Foreach&&, Block&)> change) {
    Block out;
    for (Stmt& stmt : host) {
        if (auto* stage = stmt.as<Foreach>()) {
            Block made;
            change(std::move(*stage), made);
            edit_stmts(made, [&](Stmt& part) {
                if (part.is<Foreach>() && !part.location.file) part.location = stmt.location;
            });
            append(out, std::move(made));
            continue;
        }
        for (Block* inner : blocks_of(stmt)) rewrite_stages(*inner, change);
        out.push_back(std::move(stmt));
    }
    host = std::move(out);
}

void edit_stmts(Block& block, Callback<void(Stmt&)> change) {
    for (Stmt& stmt : block) {
        for_each_block(stmt, [&](Block& inner) { edit_stmts(inner, change); });
        change(stmt);
    }
}

Expr substitute(const Expr& expr, const Substitution& values) {
    Expr changed = substituted(expr, values);
    if (!changed) return expr;
    return changed;
}

void substitute(Block& block, const Substitution& values) {
    if (values.empty()) return;
    for_each_stmt(
        block, [&](Stmt& stmt) { for_each_root(stmt, [&](Expr& root) { replace(root, substituted(root, values)); }); });
}

void replace_value(Block& block, const Expr& value, const Expr& other) {
    rewrite_exprs(block, value->op, [&](const Expr& expr) { return same(expr, value) ? other : expr; });
}

void rename(Block& block, const Renaming& renaming) {
    const auto update = [&](Var& variable) {
        if (const auto found = renaming.find(variable); found != renaming.end()) variable = found->second;
    };
    for_each_stmt(block, [&](Stmt& stmt) {
        for_each_root(stmt, [&](Expr& root) { replace(root, renamed(root, renaming)); });
        for (Axis& axis : mutable_axes(stmt)) update(axis.index);
        if (auto* declaration = stmt.as<Declare>()) update(declaration->variable);
        if (auto* reduction = stmt.as<Reduction>())
            for (Accumulator& accumulator : reduction->accumulators) {
                update(accumulator.total);
                update(accumulator.term);
            }
    });
}

Block clone(Block block, Renaming& renaming) {
    for (const Var& variable : declared_variables(block))
        if (!renaming.contains(variable)) renaming.emplace(variable, Var(*variable));
    rename(block, renaming);
    return block;
}

Block clone(Block block) {
    Renaming renaming;
    return clone(std::move(block), renaming);
}

VarSet variables_of(const Expr& expr) {
    VarSet found;
    for_each_node(expr, [&](const Expr& part) {
        if (part->variable) found.insert(part->variable);
    });
    return found;
}

bool mentions(const Expr& expr, const VarSet& variables) {
    return contains(expr, [&](const Expr& part) { return part->variable && variables.contains(part->variable); });
}

VarSet read_variables(Statements block) {
    VarSet found;
    for_each_access(block, [&](const Expr& access, bool written) {
        if (!written) found.insert(access->variable);
    });
    return found;
}

void visit_written(Statements block, Callback<void(const Var&)> visitor) {
    const auto visit_outputs = [&](const Expr& call) {
        for (size_t k = 0; k < call->operands.size(); k++)
            if (call->operands[k]->op == Op::Reference && call->function->parameters[k]->direction != Direction::In)
                visitor(call->operands[k]->variable);
    };
    for_each_stmt(block, [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>()) visitor(store->target->variable);
        if (const auto* transfer = stmt.as<Transfer>()) visitor(transfer->to->variable);
        for_each_op(stmt, Op::Call, visit_outputs);
    });
}

VarSet written_variables(Statements block) {
    VarSet found;
    visit_written(block, [&](const Var& variable) { found.insert(variable); });
    return found;
}

VarSet declared_variables(Statements block) {
    VarSet found;
    // Variables mostly come oldest first.
    for_each_declared(block, [&](const Var& variable) { found.insert(found.end(), variable); });
    return found;
}

std::vector<Var> free_variables_in_order(Statements block) {
    IdSet seen;
    for_each_declared(block, [&](const Var& variable) { seen.insert(variable); });
    std::vector<Var> found;
    for_each_node(block, [&](const Expr& expr) {
        if (expr->variable && seen.insert(expr->variable)) found.push_back(expr->variable);
    });
    return found;
}

VarSet free_variables(Statements block) {
    const std::vector<Var> found = free_variables_in_order(block);
    return {found.begin(), found.end()};
}

std::vector<FunctionRef> called_functions(Statements block) {
    std::set<FunctionRef> seen;
    std::vector<FunctionRef> order;
    collect_functions(block, seen, order);
    return order;
}

void rewrite_functions(Block& block, FunctionMap& done, Callback<void(Function&)> change) {
    const auto changed = [&](const FunctionRef& original) {
        if (const auto found = done.find(original); found != done.end()) return found->second;
        Function copy = *original;
        rewrite_functions(copy.body, done, change);
        change(copy);
        return done[original] = std::make_shared<const Function>(std::move(copy));
    };
    for_each_stmt(block, [&](Stmt& stmt) {
        for_each_root(stmt, [&](Expr& root) {
            if (root->contents.call) root = with_functions(root, changed);
        });
    });
}

bool jumps_out(Statements block) {
    return std::any_of(block.begin(), block.end(), [](const Stmt& stmt) {
        if (const auto* branch = stmt.as<If>()) return jumps_out(branch->then) || jumps_out(branch->otherwise);
        return stmt.is<Break>() || stmt.is<Continue>();
    });
}

} // namespace kgenc::ir
