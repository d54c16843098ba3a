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
        // A name that the user gave is kept.
        if (declaration->variable->location.file != nullptr || declaration->variable->limit != 0) return;
        const Expr value = substitute(declaration->value, copies);
        const Var source = scalar_of(value);
        if (value->op == Op::Constant || (source && !fixed.contains(source))) copies[declaration->variable] = value;
    });
    substitute(block, copies);
    const auto is_needless = [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>())
            return copies.contains(loop->axis.index) || trip_count({&loop->axis, 1}) == 0;
        const auto* branch = stmt.as<If>();
        return branch && (constant_value(branch->condition) || (branch->then.empty() && !branch->otherwise.empty()));
    };
    rewrite_stmts(block, is_needless, [&](Stmt&& stmt, Block& out) {
        if (auto* branch = stmt.as<If>())
            append_if(out, branch->condition, std::move(branch->then), std::move(branch->otherwise));
        else if (auto* loop = stmt.as<For>(); copies.contains(loop->axis.index))
            append(out, std::move(loop->body));
    });
}

} // namespace kgenc::ir
