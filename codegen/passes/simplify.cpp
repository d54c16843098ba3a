#include "codegen/passes/simplify.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool has_effect(const Expr& expr) {
    return can_fault(expr) || contains(expr, [](const Expr& part) {
               if (part->op == Op::Shuffle || part->type == Type::Void) return true;
               return part->op == Op::Call &&
                      std::any_of(part->function->parameters.begin(), part->function->parameters.end(),
                                  [](const Var& parameter) { return parameter->direction != Direction::In; });
           });
}

/// The variables that something other than their own update needs.
VarSet needed_variables(const Block& block) {
    VarSet needed;
    visit_stmts(block, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        for (const Expr* root : expressions_of(stmt)) {
            const bool plain = store && !has_effect(store->target) && !has_effect(*root);
            visit(*root, [&](const Expr& expr) {
                if (expr->variable && !(plain && expr->variable == store->target->variable))
                    needed.insert(expr->variable);
            });
        }
        if (const auto* reduction = stmt.as<Reduction>())
            for (const Accumulator& accumulator : reduction->accumulators)
                needed.insert({accumulator.total, accumulator.term});
    });
    return needed;
}

bool is_idle(const Stmt& stmt) {
    if (!stmt.is<If>() && !stmt.is<For>() && !stmt.is<Foreach>() && !stmt.is<Evaluate>()) return false;
    const auto blocks = blocks_of(stmt);
    const auto exprs = expressions_of(stmt);
    return std::all_of(blocks.begin(), blocks.end(), [](const Block* inner) { return inner->empty(); }) &&
           std::none_of(exprs.begin(), exprs.end(), [](const Expr* expr) { return has_effect(*expr); });
}

} // namespace

void remove_dead_code(Block& block, const VarSet& keep) {
    for (bool changed = true; changed;) {
        changed = false;
        const VarSet needed = needed_variables(block), declared = declared_variables(block);
        const auto is_dead = [&](const Var& variable) {
            return declared.contains(variable) && !needed.contains(variable) && !keep.contains(variable);
        };
        rewrite_stmts(block, [&](Stmt stmt, Block& out) {
            const auto* declaration = stmt.as<Declare>();
            const auto* store = stmt.as<Store>();
            if (declaration && is_dead(declaration->variable)) {
                if (declaration->value && has_effect(declaration->value))
                    out.emplace_back(Evaluate{declaration->value}, stmt.location);
            } else if (store && is_dead(store->target->variable)) {
                if (has_effect(store->value)) out.emplace_back(Evaluate{store->value}, stmt.location);
            } else if (!is_idle(stmt)) {
                out.push_back(std::move(stmt));
                return;
            }
            changed = true;
        });
    }
}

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
