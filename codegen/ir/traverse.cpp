#include "codegen/ir/traverse.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

std::span<Axis> mutable_axes(Stmt& stmt) {
    if (auto* loop = stmt.as<For>()) return {&loop->axis, 1};
    if (auto* points = stmt.as<Foreach>()) return points->axes;
    if (auto* reduction = stmt.as<Reduction>()) return reduction->axes;
    return {};
}

void for_each_stmt(Block& block, Callback<void(Stmt&)> action) {
    for (Stmt& stmt : block) {
        action(stmt);
        for (Block* inner : blocks_of(stmt)) for_each_stmt(*inner, action);
    }
}

void visit_reads(const Expr& expr, Callback<void(const Expr&, bool)> visitor) {
    for (size_t k = 0; k < expr->operands.size(); k++) {
        const Expr& operand = expr->operands[k];
        const bool passed = expr->op == Op::Call && operand->op == Op::Reference;
        const Direction direction = passed ? expr->function->parameters[k]->direction : Direction::In;
        if (direction != Direction::Out) visit_reads(operand, visitor);
        if (direction != Direction::In) visitor(operand, true);
    }
    if (expr->variable) visitor(expr, false);
}

void collect_functions(Statements block, std::set<FunctionRef>& seen, std::vector<FunctionRef>& order) {
    const auto add = [&](const FunctionRef& function) {
        if (!function || !seen.insert(function).second) return;
        collect_functions(function->body, seen, order);
        order.push_back(function);
    };
    visit_stmts(block, [&](const Stmt& stmt) {
        for (const Expr* root : expressions_of(stmt)) visit(*root, [&](const Expr& expr) { add(expr->function); });
        if (const auto* launch = stmt.as<Launch>()) add(launch->kernel);
    });
}

} // namespace

std::vector<Expr*> expressions_of(Stmt& stmt) {
    std::vector<Expr*> found;
    const auto add = [&](auto&... exprs) { ((exprs ? found.push_back(&exprs) : void()), ...); };
    for (Axis& axis : mutable_axes(stmt)) add(axis.begin, axis.end);
    if (auto* declaration = stmt.as<Declare>()) add(declaration->value);
    if (auto* store = stmt.as<Store>()) add(store->value, store->target);
    if (auto* evaluation = stmt.as<Evaluate>()) add(evaluation->value);
    if (auto* branch = stmt.as<If>()) add(branch->condition);
    if (auto* loop = stmt.as<For>()) add(loop->step);
    if (auto* loop = stmt.as<While>()) add(loop->condition);
    if (auto* exit = stmt.as<Return>()) add(exit->value);
    if (auto* requirement = stmt.as<Require>()) add(requirement->condition);
    if (auto* transfer = stmt.as<Transfer>()) add(transfer->from, transfer->to);
    if (auto* launch = stmt.as<Launch>()) {
        for (Expr& argument : launch->arguments) add(argument);
        add(launch->groups, launch->group_size);
    }
    return found;
}

std::vector<const Expr*> expressions_of(const Stmt& stmt) {
    const std::vector<Expr*> found = expressions_of(const_cast<Stmt&>(stmt));
    return {found.begin(), found.end()};
}

std::vector<Block*> blocks_of(Stmt& stmt) {
    if (auto* branch = stmt.as<If>()) return {&branch->then, &branch->otherwise};
    if (auto* loop = stmt.as<For>()) return {&loop->body};
    if (auto* loop = stmt.as<While>()) return {&loop->body};
    if (auto* points = stmt.as<Foreach>()) return {&points->body};
    if (auto* reduction = stmt.as<Reduction>()) return {&reduction->start, &reduction->body, &reduction->combine};
    return {};
}

std::vector<const Block*> blocks_of(const Stmt& stmt) {
    const std::vector<Block*> found = blocks_of(const_cast<Stmt&>(stmt));
    return {found.begin(), found.end()};
}

std::span<const Axis> axes_of(const Stmt& stmt) { return mutable_axes(const_cast<Stmt&>(stmt)); }

void visit(const Expr& expr, Callback<void(const Expr&)> visitor) {
    visitor(expr);
    for (const Expr& operand : expr->operands) visit(operand, visitor);
}

void visit_exprs(Statements block, Callback<void(const Expr&)> visitor) {
    visit_stmts(block, [&](const Stmt& stmt) {
        for (const Expr* expr : expressions_of(stmt)) visit(*expr, visitor);
    });
}

void visit_stmts(Statements block, Callback<void(const Stmt&)> visitor) {
    contains_stmt(block, [&](const Stmt& stmt) {
        visitor(stmt);
        return false;
    });
}

bool contains(const Expr& expr, Callback<bool(const Expr&)> test) {
    if (test(expr)) return true;
    for (const Expr& operand : expr->operands)
        if (contains(operand, test)) return true;
    return false;
}

bool contains_expr(Statements block, Callback<bool(const Expr&)> test) {
    return contains_stmt(block, [&](const Stmt& stmt) {
        for (const Expr* expr : expressions_of(stmt))
            if (contains(*expr, test)) return true;
        return false;
    });
}

bool contains_stmt(Statements block, Callback<bool(const Stmt&)> test) {
    for (const Stmt& stmt : block) {
        if (test(stmt)) return true;
        for (const Block* inner : blocks_of(stmt))
            if (contains_stmt(*inner, test)) return true;
    }
    return false;
}

void visit_accesses(Statements block, Callback<void(const Expr&, bool)> visitor) {
    visit_stmts(block, [&](const Stmt& stmt) {
        const Expr* target = nullptr;
        if (const auto* store = stmt.as<Store>()) target = &store->target;
        if (const auto* transfer = stmt.as<Transfer>()) target = &transfer->to;
        for (const Expr* expr : expressions_of(stmt))
            if (expr != target) visit_reads(*expr, visitor);
        if (target == nullptr) return;
        for (const Expr& operand : (*target)->operands) visit_reads(operand, visitor);
        visitor(*target, true);
    });
}

Expr rewrite(const Expr& expr, Callback<Expr(const Expr&)> change) {
    std::vector<Expr> operands;
    operands.reserve(expr->operands.size());
    bool changed = false;
    for (const Expr& operand : expr->operands) {
        operands.push_back(rewrite(operand, change));
        changed = changed || operands.back().get() != operand.get();
    }
    if (!changed) return change(expr);
    const Expr rebuilt = with_operands(expr, operands);
    // A node that folded to one of its operands has been through `change` already.
    for (const Expr& operand : operands)
        if (operand.get() == rebuilt.get()) return rebuilt;
    return change(rebuilt);
}

void rewrite_exprs(Block& block, Callback<Expr(const Expr&)> change) {
    for_each_stmt(block, [&](Stmt& stmt) {
        for (Expr* expr : expressions_of(stmt)) *expr = rewrite(*expr, change);
    });
}

void rewrite_stmts(Block& block, Callback<void(Stmt, Block&)> change) {
    Block out;
    out.reserve(block.size());
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) rewrite_stmts(*inner, change);
        change(std::move(stmt), out);
    }
    block = std::move(out);
}

Expr substitute(const Expr& expr, const Substitution& values) {
    if (expr->operands.empty()) {
        const auto found = expr->op == Op::Load ? values.find(expr->variable) : values.end();
        return found == values.end() ? expr : found->second;
    }
    std::vector<Expr> operands;
    bool changed = false;
    for (const Expr& operand : expr->operands) {
        operands.push_back(substitute(operand, values));
        changed = changed || operands.back().get() != operand.get();
    }
    return changed ? with_operands(expr, std::move(operands)) : expr;
}

void substitute(Block& block, const Substitution& values) {
    for_each_stmt(block, [&](Stmt& stmt) {
        for (Expr* expr : expressions_of(stmt)) *expr = substitute(*expr, values);
    });
}

void rename(Block& block, const Renaming& renaming) {
    const auto update = [&](Var& variable) {
        if (const auto found = renaming.find(variable); found != renaming.end()) variable = found->second;
    };
    rewrite_exprs(block, [&](const Expr& expr) {
        if (!expr->variable || !renaming.contains(expr->variable)) return expr;
        ExprNode node = *expr;
        update(node.variable);
        return make(std::move(node));
    });
    for_each_stmt(block, [&](Stmt& stmt) {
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
    visit(expr, [&](const Expr& part) {
        if (part->variable) found.insert(part->variable);
    });
    return found;
}

bool mentions(const Expr& expr, const VarSet& variables) {
    return contains(expr, [&](const Expr& part) { return part->variable && variables.contains(part->variable); });
}

VarSet read_variables(Statements block) {
    VarSet found;
    visit_accesses(block, [&](const Expr& access, bool written) {
        if (!written) found.insert(access->variable);
    });
    return found;
}

VarSet written_variables(Statements block) {
    VarSet found;
    visit_accesses(block, [&](const Expr& access, bool written) {
        if (written) found.insert(access->variable);
    });
    return found;
}

VarSet declared_variables(Statements block) {
    VarSet found;
    visit_stmts(block, [&](const Stmt& stmt) {
        for (const Axis& axis : axes_of(stmt)) found.insert(axis.index);
        if (const auto* declaration = stmt.as<Declare>()) found.insert(declaration->variable);
    });
    return found;
}

VarSet free_variables(Statements block) {
    const VarSet declared = declared_variables(block);
    VarSet found;
    visit_exprs(block, [&](const Expr& expr) {
        if (expr->variable && !declared.contains(expr->variable)) found.insert(expr->variable);
    });
    return found;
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
    rewrite_exprs(block, [&](const Expr& expr) {
        if (!expr->function) return expr;
        ExprNode node = *expr;
        node.function = changed(expr->function);
        return Expr(std::move(node));
    });
}

bool jumps_out(Statements block) {
    return std::any_of(block.begin(), block.end(), [](const Stmt& stmt) {
        if (const auto* branch = stmt.as<If>()) return jumps_out(branch->then) || jumps_out(branch->otherwise);
        return stmt.is<Break>() || stmt.is<Continue>();
    });
}

} // namespace kgenc::ir
