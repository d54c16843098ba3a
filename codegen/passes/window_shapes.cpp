#include "codegen/passes/window_shapes.hpp"

#include "codegen/analysis/open_loops.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/unroll.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The indices of a nest of constant loops that decide which elements it reads, other than by being added to an index.
VarSet shaping_indices(Statements nest) {
    VarSet indices, shaping;
    visit_stmts(nest, [&](const Stmt& stmt) { indices.merge(indices_of(axes_of(stmt))); });
    const auto note = [&](const Expr& expr) {
        VarSet used = variables_of(expr);
        std::erase_if(used, [](const Var& variable) { return variable->storage == Storage::Table; });
        if (std::ranges::includes(indices, used, std::less<>())) shaping.merge(used);
    };
    visit_stmts(nest, [&](const Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        if (branch && touches_buffers(only(stmt))) note(branch->condition);
    });
    visit_exprs(nest, {Op::Select, Op::Load}, [&](const Expr& expr) {
        if (expr->op == Op::Select && touches_buffers(expr)) note(expr->operands[0]);
        if (!is_buffer(expr->variable)) return;
        for (const Expr& at : expr->indices())
            visit(at, [&](const Expr& part) {
                if (is_division(part->op) || (part->variable && part->variable->storage == Storage::Table)) note(part);
            });
    });
    return shaping;
}

/// Outermost first, since a test may take several loops' indices. Gives whether it found any.
bool unroll_in(Block& block, bool is_in_points) {
    constexpr int64_t costliest_nest = 1024;
    Block out;
    bool found = false;
    for (Stmt& stmt : block) {
        const bool may_unroll = is_in_points && (stmt.is<For>() || stmt.is<Reduction>()) &&
                                !contains_open_loop(only(stmt)) && cost_of(only(stmt)) <= costliest_nest;
        if (!may_unroll || shaping_indices(only(stmt)).empty()) {
            for (Block* inner : blocks_of(stmt)) found |= unroll_in(*inner, is_in_points || stmt.is<Foreach>());
            out.push_back(std::move(stmt));
            continue;
        }
        Block nest{std::move(stmt)};
        serialise(nest);
        const VarSet shaping = shaping_indices(nest);
        unroll_loops(nest, [&](const For& loop) { return shaping.contains(loop.axis.index); });
        append(out, std::move(nest));
        found = true;
    }
    block = std::move(out);
    return found;
}

} // namespace

void unroll_window_shapes(Kernel& kernel) {
    if (!unroll_in(kernel.body, false)) return;
    simplify(kernel.body);
    remove_dead_code(kernel.body);
}

} // namespace kgenc::ir
