#include "codegen/passes/short_axes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool indexes_extent(const Var& axis, Statements body) {
    return contains_expr(body, [&](const Expr& expr) {
        if (expr->op != Op::Load || !is_buffer(expr->variable)) return false;
        const auto extents = expr->indices().subspan(expr->variable->dimensions.size());
        return std::any_of(extents.begin(), extents.end(), [&](const Expr& at) { return mentions(at, {axis}); });
    });
}

} // namespace

void sink_short_axes(Foreach& stage, int64_t short_axis) {
    constexpr int64_t short_extent = 32;
    if (trip_count(stage.axes)) return;
    std::vector<Axis> inner;
    std::erase_if(stage.axes, [&](const Axis& axis) {
        const bool stays = trip_count({&axis, 1}).value_or(largest_size) <=
                           (indexes_extent(axis.index, stage.body) ? short_extent : short_axis);
        if (stays) inner.push_back(axis);
        return stays;
    });
    stage.body = loop_over(inner, std::move(stage.body));
}

} // namespace kgenc::ir
