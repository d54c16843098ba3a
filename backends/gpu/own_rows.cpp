#include "backends/gpu/own_rows.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Whether the first indices are the axes, each over the whole of its dimension.
bool starts_with_axes(const Expr& access, std::span<const Axis> axes) {
    const std::vector<Expr>& dimensions = access->variable->dimensions;
    if (access->op != Op::Load || dimensions.size() < axes.size()) return false;
    for (size_t k = 0; k < axes.size(); k++)
        if (scalar_of(access->operands[k]) != axes[k].index || !is_constant(axes[k].begin, 0) ||
            !same(axes[k].end, dimensions[k]))
            return false;
    return true;
}

/// Of the stage, and then of a loop in its body.
std::vector<Axis> axes_within(const Foreach& stage, const Stmt& loop) {
    std::vector<Axis> axes = stage.axes;
    axes.insert(axes.end(), axes_of(loop).begin(), axes_of(loop).end());
    return axes;
}

bool fills(const Foreach& stage, const Stmt& loop, const Var& buffer) {
    if (!loop.is<Foreach>() && !loop.is<For>()) return false;
    const Block& body = *blocks_of(loop)[0];
    const std::vector<Axis> axes = axes_within(stage, loop);
    return axes.size() == buffer->dimensions.size() && !jumps_out(body) &&
           std::ranges::any_of(Footprints(axes, body).all(), [&](const Footprint& each) {
               return each.written && each.buffer() == buffer && starts_with_axes(each.sample, axes);
           });
}

/// Given the loop that fills `output`.
bool can_replace(const Foreach& stage, const Stmt& loop, const Var& output, const Var& input) {
    const Statements all = stage.body, body = *blocks_of(loop)[0];
    const auto position = static_cast<size_t>(&loop - all.data());
    const std::vector<Axis> axes = axes_within(stage, loop);
    return input->type == output->type && input->rank() == axes.size() && output->rank() == axes.size() &&
           !free_variables(all.first(position)).contains(output) && body.back().is<Store>() &&
           !free_variables(body.first(body.size() - 1)).contains(output) &&
           !free_variables(all.subspan(position + 1)).contains(input) && free_variables(body).contains(input) &&
           !contains_expr(body,
                          [&](const Expr& expr) { return expr->variable == input && !starts_with_axes(expr, axes); });
}

} // namespace

std::vector<OwnRow> own_rows(const Foreach& stage) {
    VarSet own, others, read, written;
    for (const auto& [buffer, combine] : reduce_buffers(stage.body)) others.insert(buffer);
    visit_accesses(stage.body, [&](const Expr& access, bool writes) {
        const Var& buffer = access->variable;
        if (!is_buffer(buffer)) return;
        const bool is_own = buffer->layout == Layout::Aos && buffer->type != Type::Bool &&
                            buffer->dimensions.size() > stage.axes.size() && starts_with_axes(access, stage.axes);
        (is_own ? own : others).insert(buffer);
        (writes ? written : read).insert(buffer);
    });
    std::vector<OwnRow> rows;
    std::erase_if(own, [&](const Var& buffer) { return others.contains(buffer); });
    VarSet inputs = own;
    std::erase_if(inputs, [&](const Var& buffer) { return written.contains(buffer); });
    for (const Var& buffer : inputs) rows.push_back({buffer});
    for (const Var& buffer : own) {
        if (!written.contains(buffer)) continue;
        OwnRow& row = rows.emplace_back(OwnRow{buffer});
        const auto loop =
            std::ranges::find_if(stage.body, [&](const Stmt& stmt) { return fills(stage, stmt, buffer); });
        row.is_filled = loop != stage.body.end() && !read.contains(buffer);
        if (!row.is_filled) continue;
        const auto input =
            std::ranges::find_if(inputs, [&](const Var& each) { return can_replace(stage, *loop, buffer, each); });
        if (input != inputs.end()) row.replaces = inputs.extract(input).value();
    }
    return rows;
}

} // namespace kgenc::gpu
