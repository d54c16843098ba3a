#include "backends/gap/tile_view.hpp"

#include "backends/gap/chip.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/guard.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

using Kind = TileFact::Kind;

Var count_variable(std::string name) {
    return Var({.name = std::move(name), .type = Type::I64, .limit = largest_count});
}

TileView::TileView(const Stage& stage, const Plan& plan, const TileBoxes& boxes, Ranges& ranges)
    : stage(stage), plan(plan), boxes(boxes) {
    for (const AxisGroup& group : plan.groups) {
        const std::span<const Axis> members(&stage.axes[group.first], group.last - group.first + 1);
        // Indices that the user did not name are i_h and i_w, which make i_h_w.
        const std::string name =
            replace_all(join(members, "_", [](const Axis& axis) { return axis.index->name; }), "_i_", "_");
        const Var place = local(name, Type::I64), count = count_variable(name + "_count");
        facts[count] = {Kind::Count, axes.size()};
        axes.push_back({place, index(0), load(count)});
        for (const Axis& axis : members) {
            const bool is_last = &axis == &members.back();
            places[axis.index] = is_last ? load(place) : index(0);
            counts[axis.index] = is_last ? load(count) : index(1);
            const Var first = local(axis.index->name + "_first", Type::I64);
            ranges.assume(first, ranges.of(load(axis.index)));
            facts[first] = {Kind::First, static_cast<size_t>(&axis - stage.axes.data())};
            firsts[axis.index] = load(first);
        }
    }
    for (const Stream& stream : plan.streams) {
        Variable tile = *stream.box.buffer;
        tile.direction = stream.box.written ? Direction::InOut : Direction::In;
        const size_t number = tiles.size();
        facts[tiles.emplace_back(tile)] = {Kind::Box, number};
        starts.emplace_back(stream.box.sides.size());
        for (size_t k = 0; k < stream.box.sides.size(); k++) {
            if (!stream.box.sides[k] || stream.box.sides[k]->inside) continue;
            starts[number][k] = count_variable(fmt::format("{}_start{}", tile.name, k));
            facts[starts[number][k]] = {Kind::Start, number, k};
        }
    }
}

Expr TileView::redirect(const Expr& access, size_t stream, bool interior) const {
    const TileBox& box = plan.streams[stream].box;
    ExprNode node = *access;
    node.variable = tiles[stream];
    const Border border = node.access.border;
    for (size_t k = 0; k < box.sides.size(); k++) {
        const auto& side = box.sides[k];
        if (!side) continue;
        if (side->inside || (interior && side->axis && box.bordered)) node.access.unproved &= ~(1U << k);
        if (side->inside)
            node.operands[k] = (side->axis ? places.at(side->axis) * side->scale : index(0)) +
                               boxes.offset_in(*side, node.operands[k]);
        // These rules reach beyond the box.
        if ((node.access.unproved >> k & 1) != 0 && (border == Border::Wrap || border == Border::Mirror)) return access;
    }
    return make(std::move(node));
}

Block TileView::enter(Block block, bool interior) const {
    rewrite_exprs(block, [&](const Expr& expr) {
        const Stream* stream = plan.stream_of(expr->variable);
        return stream ? redirect(expr, stream - plan.streams.data(), interior) : expr;
    });
    Substitution indices;
    for (const auto& [axis, first] : firsts) indices[axis] = first + places.at(axis);
    substitute(block, indices);
    guard_accesses(block);
    rewrite_exprs(block, [&](const Expr& expr) {
        const auto tile = std::ranges::find(tiles, expr->variable);
        if (tile == tiles.end()) return expr;
        std::vector<Expr> operands = expr->operands;
        const std::vector<Var>& start = starts[tile - tiles.begin()];
        for (size_t k = 0; k < start.size(); k++)
            if (start[k]) operands[k] = operands[k] - start[k];
        return with_operands(expr, std::move(operands));
    });
    return block;
}

std::pair<Expr, Expr> TileView::interior_along(size_t group) const {
    const Var& axis = stage.axes[plan.groups[group].last].index;
    Expr begin, end;
    for (const Stream& stream : plan.streams) {
        const auto k = stream.box.side_along(axis);
        if (!stream.box.bordered || !k || stream.box.sides[*k]->inside) continue;
        const Span& side = *stream.box.sides[*k];
        const Expr origin = firsts.at(axis) * side.scale + side.base;
        const Expr from = exact(Op::FloorDivide, (side.scale - 1 - side.low) - origin, side.scale);
        const Expr to = exact(Op::FloorDivide,
                              stream.box.buffer->dimensions[*k] - origin + (side.scale - 1 - side.high), side.scale);
        begin = begin ? maximum(begin, from) : from;
        end = end ? minimum(end, to) : to;
    }
    return {begin, end};
}

std::vector<Expr> TileView::dense_strides(size_t stream) const {
    const TileBox& box = plan.streams[stream].box;
    Variable shape = *box.buffer;
    for (size_t k = 0; k < box.sides.size(); k++) {
        const auto& side = box.sides[k];
        if (side)
            shape.dimensions[k] =
                (side->axis ? counts.at(side->axis) * side->scale : index(0)) + (side->length(1) - side->scale);
    }
    const StorageMap map = storage_map(shape);
    std::vector<Expr> strides(map.strided.size());
    Expr elements = map.row_length;
    for (size_t slot = strides.size(); slot-- > 0; elements = elements * shape_of(shape)[map.strided[slot]])
        strides[slot] = elements;
    return strides;
}

} // namespace kgenc::gap
