#include "codegen/passes/simplify.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::ir {
void simplify(Block& block) {
    VarSet fixed = written_variables(block);
    visit_exprs(block, [&](const Expr& expr) {
        if (expr->op == Op::Reference) fixed.insert(expr->variable);
    });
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
        const Expr value = substitute(declaration->value, copies);
        const Var source = scalar_of(value);
        // A name that the user gave is kept.
        if (declaration->variable->location.file != nullptr || declaration->variable->limit != 0) return;
        if (value->op == Op::Constant || (source && !fixed.contains(source))) copies[declaration->variable] = value;
    });
    substitute(block, copies);
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        auto* loop = stmt.as<For>();
        if (loop && copies.contains(loop->axis.index)) {
            append(out, std::move(loop->body));
        } else if (auto* branch = stmt.as<If>(); branch && (constant_value(branch->condition) ||
                                                            (branch->then.empty() && !branch->otherwise.empty()))) {
            append_if(out, branch->condition, std::move(branch->then), std::move(branch->otherwise));
        } else if (!loop || trip_count({&loop->axis, 1}) != 0) {
            out.push_back(std::move(stmt));
        }
    });
}

} // namespace kgenc::ir
