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

std::optional<FoldedStage> folded_stage(const Foreach& stage) {
    constexpr int64_t costliest_folded = 100;
    if (cost_of(stage.body) > costliest_folded || !reduce_buffers(stage.body).empty()) return {};
    // An axis that a broadcast still needs stays as it is, with all before it.
    for (auto first = stage.axes.begin(); stage.axes.end() - first >= 2; ++first) {
        std::optional<FoldedStage> folded = fold_axes({{first, stage.axes.end()}, stage.body});
        if (!folded || folded->divides) continue;
        folded->stage.axes.insert(folded->stage.axes.begin(), stage.axes.begin(), first);
        return folded;
    }
    return {};
}

} // namespace kgenc::cpu
