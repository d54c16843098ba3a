#include "codegen/passes/hoist_windows.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/carry_locals.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The condition may be what proved an index, so every dimension that has a rule gets it back. False if something else
/// may rest on the condition.
bool make_safe(Block& window, std::span<const Axis> points, const VarSet& changing) {
    const std::span<const Axis> taps = axes_of(window[0]);
    const std::vector<Axis> axes(taps.begin(), taps.end());
    bool is_safe = true, has_border = false;
    rewrite_exprs(window, [&](const Expr& expr) {
        is_safe = is_safe && !changing.contains(expr->variable) && expr->op != Op::Call && expr->op != Op::Math &&
                  !is_division(expr->op);
        ExprNode node = *expr;
        // That nothing overflows may have been proved likewise.
        node.exact = false;
        const std::vector<Expr> shape = node.op == Op::Load ? shape_of(*node.variable) : std::vector<Expr>{};
        for (size_t k = 0; k < shape.size(); k++) {
            if (is_plainly_inside(node.operands[k], shape[k], axes)) continue;
            const bool has_rule = node.access.border != Border::None && k < node.variable->dimensions.size() &&
                                  !may_be_empty(*node.variable, points);
            node.access.unproved |= 1U << k;
            is_safe = is_safe && has_rule;
            has_border = true;
        }
        return make(std::move(node));
    });
    return is_safe && has_border;
}

void hoist_from(Foreach& stage, const Kernel& kernel) {
    constexpr int64_t costliest_window = 400;
    const VarSet changing = with_aliases(buffers_among(written_variables(stage.body)), kernel);
    Block out;
    for (Stmt& stmt : stage.body) {
        const auto* branch = stmt.as<If>();
        for (Block* side : blocks_of(stmt)) {
            if (!branch || !touches_buffers(branch->condition) || side->empty() || !side->front().is<Reduction>())
                continue;
            Block window{side->front()};
            if (axes_of(window[0]).size() < 2 || cost_of(window) > costliest_window || can_fault(window) ||
                !make_safe(window, stage.axes, changing))
                continue;
            append(out, std::move(window));
            side->erase(side->begin());
        }
        out.push_back(std::move(stmt));
    }
    stage.body = std::move(out);
}

} // namespace

void hoist_windows(Kernel& kernel) {
    for_each_stage(kernel.body, [&](Stmt& stage) { hoist_from(*stage.as<Foreach>(), kernel); });
}

} // namespace kgenc::ir
