#include "codegen/passes/dead_code.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/id_map.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

bool has_effect(const Expr& expr) {
    const auto is_output = [](const Var& parameter) { return parameter->direction != Direction::In; };
    // Only a call or an intrinsic can be void.
    if (!expr->ops.has_any({Op::Call, Op::Intrinsic, Op::Shuffle})) return can_fault(expr);
    return can_fault(expr) || contains(expr, [&](const Expr& part) {
               return part->op == Op::Shuffle || part->type == Type::Void ||
                      (part->op == Op::Call && std::ranges::any_of(part->function->parameters, is_output));
           });
}

bool is_idle(const Stmt& stmt) {
    if (!stmt.is<If>() && !stmt.is<For>() && !stmt.is<Foreach>() && !stmt.is<Evaluate>()) return false;
    return std::ranges::all_of(blocks_of(stmt), &Block::empty) &&
           !contains_root(only(stmt), [](const Expr& root) { return has_effect(root); });
}

class DeadCodeRemover {
public:
    DeadCodeRemover(Statements block, const VarSet& keep) {
        visit_stmts(block, [&](const Stmt& stmt) {
            if (const auto* declaration = stmt.as<Declare>())
                needs[declaration->variable] = keep.contains(declaration->variable) ? 1 : 0;
        });
        visit_stmts(block, [&](const Stmt& stmt) { count(stmt, 1); });
    }

    /// Goes backwards, so that one sweep removes a whole chain. False if it found nothing.
    bool sweep(Block& block) {
        bool found = false;
        auto kept = block.rbegin();
        for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
            for (Block* inner : blocks_of(*stmt)) found = sweep(*inner) || found;
            if (const Expr* value = unwanted_value(*stmt); value || is_idle(*stmt)) {
                found = true;
                count(*stmt, -1);
                if (!value || !*value || !has_effect(*value)) continue;
                stmt->node = Evaluate{*value};
                count(*stmt, 1);
            }
            if (kept != stmt) *kept = std::move(*stmt);
            ++kept;
        }
        block.erase(block.begin(), kept.base());
        return found;
    }

private:
    /// For each declared variable: how many of its mentions do more than update it.
    IdMap<int64_t> needs;

    void add(const Var& variable, int change) {
        if (int64_t* found = needs.find(variable)) *found += change;
    }

    void count(const Expr& expr, const Var& updated, int change) {
        if (expr->variable && expr->variable != updated) add(expr->variable, change);
        for (const Expr& operand : expr->operands) count(operand, updated, change);
    }

    void count(const Stmt& stmt, int change) {
        const auto* store = stmt.as<Store>();
        const bool updates = store && needs.contains(store->target->variable) && !has_effect(store->target);
        for (const Expr* root : expressions_of(stmt))
            count(*root, updates && !has_effect(*root) ? store->target->variable : Var(), change);
        if (const auto* reduction = stmt.as<Reduction>())
            for (const Accumulator& accumulator : reduction->accumulators)
                for (const Var& variable : {accumulator.total, accumulator.term}) add(variable, change);
    }

    /// What the statement gives to a variable that nothing needs. Null for any other statement.
    const Expr* unwanted_value(const Stmt& stmt) const {
        const auto* declaration = stmt.as<Declare>();
        const auto* store = stmt.as<Store>();
        if (!declaration && !store) return nullptr;
        const int64_t* found = needs.find(store ? store->target->variable : declaration->variable);
        if (!found || *found > 0) return nullptr;
        return store ? &store->value : &declaration->value;
    }
};

} // namespace

void remove_dead_code(Block& block, const VarSet& keep) {
    DeadCodeRemover remover(block, keep);
    while (remover.sweep(block)) continue;
}

} // namespace kgenc::ir
