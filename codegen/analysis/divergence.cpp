#include "codegen/analysis/divergence.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {

Expr one_lane(const Expr& value, const Expr& lane) { return intrinsic("one_lane", value->type, {value, lane}); }

Expr any_lane(const Expr& condition) { return intrinsic("any_lane", Type::Bool, {condition}); }

bool joins_lanes(const Expr& expr) {
    return expr->op == Op::Intrinsic && (expr->text == "one_lane" || expr->text == "any_lane");
}

Divergence::Divergence(Statements block, const VarSet& seeds) {
    for (const Var& seed : seeds) varying.insert(seed);
    for (size_t known = SIZE_MAX; known != varying.size();) {
        known = varying.size();
        walk(block, 0);
    }
    cache.emplace();
}

bool Divergence::varies(const Expr& expr) {
    if (expr->variable && varies(expr->variable)) return true;
    if (expr->operands.empty() || joins_lanes(expr)) return false;
    const auto from_operands = [&] {
        return std::ranges::any_of(expr->operands, [&](const Expr& part) { return varies(part); });
    };
    if (!cache) return from_operands();
    if (const auto* found = cache->find(expr)) return found->second;
    const bool differs = from_operands();
    (*cache)[expr] = {expr, differs};
    return differs;
}

bool Divergence::has_varying_jump(Statements block) {
    return std::any_of(block.begin(), block.end(), [&](const Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        if (!branch) return false;
        if (varies(branch->condition)) return jumps_out(only(stmt));
        return has_varying_jump(branch->then) || has_varying_jump(branch->otherwise);
    });
}

bool Divergence::diverges(const Stmt& loop) {
    const auto own = expressions_of(loop);
    return std::any_of(own.begin(), own.end(), [&](const Expr* expr) { return varies(*expr); }) ||
           has_varying_jump(*blocks_of(loop)[0]);
}

void Divergence::mark(const Var& variable) {
    if (!is_buffer(variable)) varying.insert(variable);
}

void Divergence::walk(Statements block, int depth) {
    for (const Stmt& stmt : block) {
        const auto own = expressions_of(stmt);
        const bool differs = std::ranges::any_of(own, [&](const Expr* expr) { return varies(*expr); });
        if (const auto* declaration = stmt.as<Declare>()) {
            depths[declaration->variable] = depth;
            if (differs) mark(declaration->variable);
        }
        // Each lane's row is moved from a place of its own, even where all hold the same.
        if (const auto* transfer = stmt.as<Transfer>(); transfer && differs) mark(transfer->from->variable);
        for (const Axis& axis : axes_of(stmt))
            if (varies(axis.begin)) mark(axis.index);
        const auto inner = blocks_of(stmt);
        const auto write = [&](const Var& variable) {
            if (depth > depths[variable]) masked.insert(variable);
            if (differs || depth > depths[variable]) mark(variable);
        };
        if (inner.empty()) visit_written(only(stmt), write);
        const bool splits = !inner.empty() && (stmt.is<If>() ? differs : diverges(stmt));
        for (const Block* part : inner) walk(*part, depth + (splits ? 1 : 0));
    }
}

} // namespace kgenc::ir
