#include "backends/cpu/shapes.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/short_axes.hpp"
#include "codegen/passes/unroll.hpp"
#include "codegen/passes/widen_reduce.hpp"

namespace kgenc::cpu {

using namespace ir;

namespace {

bool has_long_loops(const Foreach& stage) {
    return contains_stmt(stage.body, [](const Stmt& stmt) { return !trip_count(axes_of(stmt)); });
}

/// Each field of a transposed record needs a square of its own.
Foreach with_fields_apart(const Foreach& stage) {
    constexpr int64_t costliest_unrolled = 64;
    if (stage.axes.size() < 2 || cost_of(stage.body) > costliest_unrolled) return stage;
    Foreach unrolled = stage;
    unroll_short_loops(unrolled.body, widest_spacing);
    return !is_transpose(stage) && is_transpose(unrolled) ? unrolled : stage;
}

} // namespace

Foreach shaped(Foreach stage) {
    gather_combines(stage);
    if (has_long_loops(stage)) return stage;
    sink_short_axes(stage);
    return with_fields_apart(stage);
}

std::optional<PackedStage> packed_stage(const Foreach& stage) {
    constexpr int64_t costliest_packed = 400;
    if (cost_of(stage.body) > costliest_packed || !reduce_buffers(stage.body).empty()) return {};
    std::optional<PackedStage> packed = pack_records(stage);
    if (packed && !has_long_loops(stage)) packed->stage = with_fields_apart(packed->stage);
    return packed;
}

std::optional<JoinedStage> joined_stage(const Foreach& stage) {
    constexpr int64_t costliest_joined = 100;
    const auto is_costly = [](const Stmt& stmt) {
        return !has_ranges(only(stmt)) && cost_of(only(stmt)) > costliest_joined;
    };
    if ((has_ranges(stage.body) && has_long_loops(stage) ? contains_stmt(stage.body, is_costly)
                                                         : cost_of(stage.body) > costliest_joined) ||
        !reduce_buffers(stage.body).empty())
        return {};
    return join_axes(stage);
}

} // namespace kgenc::cpu
