#include "backends/gap/plan.hpp"

#include "backends/gap/chip.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

constexpr int64_t largest_dense_point = 256;
/// Below this, starting the cores for a tile takes longer than its work.
constexpr int64_t least_tile_bytes = 1024;
/// support/tiling.c checks that its records are no larger.
constexpr int64_t tiling_record = 960, box_record = 72, side_record = 48;

Stream stream_for(const TileBox& box) {
    int64_t bytes = box.buffer->elements() * bytes_of(box.buffer->type);
    for (size_t k = 0; k < box.sides.size() && bytes <= largest_dense_point; k++) {
        const auto& side = box.sides[k];
        const int64_t whole =
            std::clamp<int64_t>(constant_value(box.buffer->dimensions[k]).value_or(largest_count), 1, largest_count);
        bytes *= !side ? whole : side->inside ? side->length(1) : largest_count;
    }
    return {box, bytes <= largest_dense_point, bytes};
}

/// Whether dense tiles let the two be one loop: each box has both or neither, side by side, and nothing else uses them.
bool can_merge(const Var& outer, const Var& inner, const Plan& plan, Statements work) {
    for (const Stream& stream : plan.streams) {
        const auto first = stream.box.side_along(outer), second = stream.box.side_along(inner);
        if (!first && !second) continue;
        if (!stream.is_dense || !first || second != *first + 1 || !stream.box.sides[*first]->is_plain() ||
            !stream.box.sides[*second]->is_plain())
            return false;
    }
    int64_t other_uses = 0;
    visit_exprs(work, [&](const Expr& expr) {
        for (const Var& axis : {outer, inner}) {
            const Stream* stream = plan.stream_of(expr->variable);
            const auto side = stream ? stream->box.side_along(axis) : std::nullopt;
            other_uses += scalar_of(expr) == axis ? 1 : side && scalar_of(expr->operands[*side]) == axis ? -1 : 0;
        }
    });
    return other_uses == 0;
}

/// Short rows make slow copies, and a thin tile fetches its halo, or what does not follow the axis, too often.
int64_t preferred_points(const Var& axis, const Plan& plan) {
    constexpr int64_t row = 32, reuse = 16, points_a_halo = 4;
    int64_t points = 1;
    for (const Stream& stream : plan.streams) {
        const TileBox& box = stream.box;
        const auto side = box.side_along(axis);
        if (side) points = std::max(points, points_a_halo * (box.sides[*side]->length(1) - box.sides[*side]->scale));
        if (side && *side + 1 == box.sides.size() && (box.sides.size() > 1 || box.written))
            points = std::max(points, row);
        if (!side && !stream.is_dense && !box.sides.empty() && box.sides.back() && box.sides.back()->axis)
            points = std::max(points, reuse);
    }
    return points;
}

} // namespace

const Stream* Plan::stream_of(const Var& buffer) const {
    const auto found = std::ranges::find_if(streams, [&](const Stream& stream) { return stream.box.buffer == buffer; });
    return found == streams.end() ? nullptr : &*found;
}

int64_t Plan::least_bytes(int64_t tables) const {
    constexpr int64_t most_copies = 3, padding = 8;
    int64_t records = tiling_record + tables * (box_record + side_record), tiles = 0;
    for (const Stream& stream : streams) {
        records += box_record + side_record * static_cast<int64_t>(stream.box.buffer->rank());
        if (stream.is_dense) tiles += most_copies * (stream.point_bytes + padding);
    }
    return records + std::max(tiles, least_tile_bytes);
}

Plan plan_stage(const Stage& stage, const TileBoxes& boxes, const VarSet& direct) {
    Plan plan;
    for (const TileBox& box : boxes.all())
        if (!stage.axes.empty() && !direct.contains(box.buffer)) plan.streams.push_back(stream_for(box));
    const Block work = stage.work();
    for (size_t k = 0; k < stage.axes.size(); k++) {
        if (k > 0 && can_merge(stage.axes[k - 1].index, stage.axes[k].index, plan, work))
            plan.groups.back().last = k;
        else
            plan.groups.push_back({k, k});
        plan.preferred.push_back(
            std::max(preferred_points(stage.axes[k].index, plan), k + 1 == stage.axes.size() ? cores : 1));
    }
    return plan;
}

} // namespace kgenc::gap
