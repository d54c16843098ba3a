#include "codegen/passes/simplify.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::ir {
void simplify(Block& block) {
    VarSet fixed = written_variables(block);
    visit_exprs(block, Op::Reference, [&](const Expr& expr) { fixed.insert(expr->variable); });
    visit_stmts(block, [&](const Stmt& stmt) {
        if (const auto* reduction = stmt.as<Reduction>())
            for (const Accumulator& accumulator : reduction->accumulators) fixed.insert(accumulator.term);
    });
    const auto runs_once = [](const For* loop) {
        return loop && !loop->step && trip_count({&loop->axis, 1}) == 1 && !jumps_out(loop->body);
    };
    Substitution copies;
    visit_stmts(block, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>(); runs_once(loop)) copies[loop->axis.index] = loop->axis.begin;
        const auto* declaration = stmt.as<Declare>();
        if (!declaration || !declaration->value || fixed.contains(declaration->variable)) return;
        const bool is_named = declaration->variable->location.file != nullptr;
        if (declaration->variable->limit != 0 || (is_named && is_float(declaration->variable->type))) return;
        const Expr value = substitute(declaration->value, copies);
        const Var source = scalar_of(value);
        // A name that the user gave is kept, but for a constant or a size, which may settle a range or an index.
        if (is_named && value->op != Op::Constant && !(source && source->storage == Storage::Size)) return;
        if (value->op == Op::Constant || (source && !fixed.contains(source))) copies[declaration->variable] = value;
    });
    substitute(block, copies);
    const auto is_needless = [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>())
            return copies.contains(loop->axis.index) || trip_count({&loop->axis, 1}) == 0;
        if (const auto* store = stmt.as<Store>())
            return scalar_of(store->target) && !is_buffer(store->target->variable) && same(store->target, store->value);
        const auto* branch = stmt.as<If>();
        return branch && (constant_value(branch->condition) || (branch->then.empty() && !branch->otherwise.empty()));
    };
    rewrite_stmts(block, is_needless, [&](Stmt&& stmt, Block& out) {
        if (auto* branch = stmt.as<If>())
            append_if(out, branch->condition, std::move(branch->then), std::move(branch->otherwise));
        else if (auto* loop = stmt.as<For>(); loop && copies.contains(loop->axis.index))
            append(out, std::move(loop->body));
    });
}

void join_branch_stores(Block& block) {
    // A longer choice reads better as it was written.
    constexpr int64_t costliest_choice = 64;
    const auto lone_store = [](const Block& branch) { return branch.size() == 1 ? branch[0].as<Store>() : nullptr; };
    edit_stmts(block, [&](Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        const Store* then = branch ? lone_store(branch->then) : nullptr;
        const Store* otherwise = then ? lone_store(branch->otherwise) : nullptr;
        if (!otherwise || !is_buffer(then->target->variable) || !same(then->target, otherwise->target) ||
            can_fault(then->target) || can_fault(otherwise->target) || then->combine != Combine::None ||
            otherwise->combine != Combine::None || cost_of(only(stmt)) > costliest_choice)
            return;
        Store joined{then->target, select(branch->condition, then->value, otherwise->value)};
        stmt.node = std::move(joined);
    });
}

} // namespace kgenc::ir
