#include "backends/gpu/own_rows.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>
#include <array>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// The first dimensions, if the axes index them in order, each over the whole of one; else 0. Those of length 1, which
/// `join_axes` leaves, need no axis.
size_t dimensions_under(const Expr& access, std::span<const Axis> axes) {
    const std::vector<Expr>& dimensions = access->variable->dimensions;
    size_t k = 0;
    for (const Axis& axis : axes) {
        while (access->op == Op::Load && k < dimensions.size() && is_constant(dimensions[k], 1) &&
               is_constant(access->operands[k], 0))
            k++;
        if (access->op != Op::Load || k == dimensions.size() || scalar_of(access->operands[k]) != axis.index ||
            !runs_to(axis, dimensions[k]))
            return 0;
        k++;
    }
    return k;
}

bool is_at_point(const Expr& access, std::span<const Axis> axes) {
    return dimensions_under(access, axes) == access->variable->dimensions.size();
}

/// Of the stage, and then of a loop in its body.
std::vector<Axis> axes_within(const Foreach& stage, const Stmt& loop) {
    std::vector<Axis> axes = stage.axes;
    axes.insert(axes.end(), axes_of(loop).begin(), axes_of(loop).end());
    return axes;
}

/// Of a written footprint, in which each point writes all of its part.
bool covers_buffer(const Footprint& footprint, std::span<const Axis> axes) {
    return std::ranges::equal(
        std::span(footprint.spans).first(footprint.buffer()->dimensions.size()), footprint.buffer()->dimensions,
        [&](const Span& span, const Expr& size) {
            const auto axis = std::ranges::find(axes, span.axis, &Axis::index);
            if (span.low != 0 || span.reversed || !is_constant(span.base, 0)) return false;
            if (axis == axes.end()) return is_constant(size, 1);
            const bool is_scaled = size->op == Op::Multiply &&
                                   std::ranges::is_permutation(size->operands, std::array{axis->end, index(span.scale)},
                                                               [](const Expr& a, const Expr& b) { return same(a, b); });
            return is_constant(axis->begin, 0) && (span.scale == 1 ? same(size, axis->end) : is_scaled);
        });
}

bool fills(const Foreach& stage, const Stmt& loop, const Var& buffer) {
    if (!loop.is<Foreach>() && !loop.is<For>()) return false;
    const Block& body = *blocks_of(loop)[0];
    const std::vector<Axis> axes = axes_within(stage, loop);
    return !jumps_out(body) && std::ranges::any_of(Footprints(axes, body).all(), [&](const Footprint& each) {
        return each.written && each.buffer() == buffer && covers_buffer(each, axes);
    });
}

/// Given the loop that fills `output`.
bool can_replace(const Foreach& stage, const Stmt& loop, const Var& output, const Var& input) {
    const Statements all = stage.body, body = *blocks_of(loop)[0];
    const auto position = static_cast<size_t>(&loop - all.data());
    const std::vector<Axis> axes = axes_within(stage, loop);
    return input->type == output->type && input->rank() == axes.size() && output->rank() == axes.size() &&
           !free_variables(all.first(position)).contains(output) && body.back().is<Store>() &&
           is_at_point(body.back().as<Store>()->target, axes) &&
           !free_variables(body.first(body.size() - 1)).contains(output) &&
           !free_variables(all.subspan(position + 1)).contains(input) && free_variables(body).contains(input) &&
           !contains_expr(body, [&](const Expr& expr) { return expr->variable == input && !is_at_point(expr, axes); });
}

} // namespace

Expr OwnRow::length() const { return elements_from(*buffer, leading); }

std::vector<OwnRow> own_rows(const Foreach& stage) {
    VarSet own, others, read, written;
    std::map<Var, size_t> leading;
    for (const auto& [buffer, combine] : reduce_buffers(stage.body)) others.insert(buffer);
    visit_accesses(stage.body, [&](const Expr& access, bool writes) {
        const Var& buffer = access->variable;
        if (!is_buffer(buffer)) return;
        const size_t count = dimensions_under(access, stage.axes);
        const bool is_own = buffer->layout == Layout::Aos && buffer->type != Type::Bool && count != 0 &&
                            count < buffer->dimensions.size() &&
                            leading.try_emplace(buffer, count).first->second == count;
        (is_own ? own : others).insert(buffer);
        (writes ? written : read).insert(buffer);
    });
    std::vector<OwnRow> rows;
    std::erase_if(own, [&](const Var& buffer) { return others.contains(buffer); });
    VarSet inputs = own;
    std::erase_if(inputs, [&](const Var& buffer) { return written.contains(buffer); });
    for (const Var& buffer : inputs) rows.push_back({buffer, leading.at(buffer)});
    for (const Var& buffer : own) {
        if (!written.contains(buffer)) continue;
        OwnRow& row = rows.emplace_back(OwnRow{buffer, leading.at(buffer)});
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
