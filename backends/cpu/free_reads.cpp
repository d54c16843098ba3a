#include "backends/cpu/free_reads.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

void mark_reads(Block& body, Readable readable, Callback<bool(const Expr&)> wanted) {
    rewrite_exprs(body, Op::Load, [&](const Expr& access) {
        if (!is_buffer(access->variable) || !wanted(access)) return access;
        ExprNode node = *access;
        node.access.readable = readable;
        return make(std::move(node));
    });
}

} // namespace

void mark_free_reads(Foreach& stage) {
    if (!contains<If>(stage.body) &&
        !contains_expr(stage.body, [](const Expr& expr) { return short_circuits(expr->op); }))
        return;
    std::vector<Axis> axes = stage.axes;
    visit_stmts(stage.body,
                [&](const Stmt& stmt) { axes.insert(axes.end(), axes_of(stmt).begin(), axes_of(stmt).end()); });
    const auto is_inside = [&](const Expr& at, const Expr& size) { return is_plainly_inside(at, size, axes); };
    std::vector<Expr> targets;
    visit_accesses(stage.body, [&](const Expr& access, bool written) {
        if (written) targets.push_back(access);
    });
    mark_reads(stage.body, Readable::AtEveryPoint, [&](const Expr& access) {
        // Another point may be writing an element that this one would not have read.
        const auto is_rival = [&](const Expr& target) {
            return target->variable == access->variable && !same(target, access);
        };
        return access->variable->layout != Layout::View && std::ranges::none_of(targets, is_rival) &&
               std::ranges::equal(access->indices(), shape_of(*access->variable), is_inside);
    });
}

void unmask_free_reads(Block& body) {
    mark_reads(body, Readable::InEveryLane,
               [](const Expr& access) { return access->access.readable == Readable::AtEveryPoint; });
}

} // namespace kgenc::cpu
