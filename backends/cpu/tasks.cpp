#include "backends/cpu/tasks.hpp"

#include "backends/cpu/short_rows.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Enough to keep a large machine's threads evenly busy.
constexpr int64_t most_tasks = 512;
/// A transpose pays for each of a task's edges.
constexpr int64_t most_transposing_tasks = 16, transposed_row = 512;

/// So does a window that goes down neighbouring rows, though less.
constexpr int64_t most_window_tasks = 128;

/// Planes of fewer points stay in the cache from one band to the next.
constexpr int64_t small_plane = 4096;

int64_t most_tasks_of(const Plan& plan) {
    if (plan.band_rows == 0) return most_transposing_tasks;
    return plan.band_axis && !plan.bands_planes() ? most_window_tasks : most_tasks;
}

/// Only the last part of an axis has a ragged vector or band.
int64_t granule_of(const Axis& axis, const Plan& plan) {
    if (axis.index == plan.band_axis) return plan.band_rows == 0 ? plan.band_part : plan.band_rows;
    if (!plan.lane_axes.contains(axis.index)) return 1;
    if (!plan.walked.empty()) return longest_kept_row;
    return plan.band_rows == 0 ? transposed_row : widest_register;
}

} // namespace

Tasks cut_into_tasks(const Foreach& stage, const Plan& plan, const Expr& work, Block& host) {
    Tasks tasks{.count = index(1)};
    if (stage.axes.empty()) {
        tasks.body = {stage};
        return tasks;
    }
    // Rows are cut only when the other axes give too few tasks.
    std::vector<size_t> order;
    for (size_t k = 0; k < stage.axes.size(); k++) order.push_back(k);
    // A row that makes only one part keeps its constant bounds, which saves working out its ends.
    std::erase_if(order, [&](size_t k) {
        const Axis& axis = stage.axes[k];
        return plan.lane_axes.contains(axis.index) && stage.axes.size() > 1 &&
               trip_count({&axis, 1}).value_or(largest_size) <= granule_of(axis, plan);
    });
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t k) { return !plan.lane_axes.contains(stage.axes[k].index); });

    const auto strips_first = [&] {
        std::ranges::stable_partition(order, [&](size_t k) { return stage.axes[k].index == plan.strip_axis; });
    };
    const bool has_strips_of_rows = !plan.lane_axes.contains(plan.strip_axis);
    if (has_strips_of_rows) strips_first();

    const Expr each = plan.lane_axes.empty() ? task_work() / scalar_slowdown : task_work();
    Expr wanted = declare_size(host, "tasks", minimum(work / each, most_tasks_of(plan)));
    const Expr is_small = at_most(wanted, 1);
    std::vector<Expr> lengths(stage.axes.size()), counts(stage.axes.size());
    for (const size_t k : order) {
        const Axis& axis = stage.axes[k];
        const Expr length = length_of(axis);
        Expr least = length / maximum(wanted, 1);
        // Two strips of a transpose stay in the cache.
        if (plan.band_rows == 0 && axis.index == plan.band_axis) least = minimum(least, plan.band_part);
        if (plan.bands_planes() && axis.index == plan.band_axis) {
            const Expr is_near = less(points_of(std::span(stage.axes).subspan(k + 1)), small_plane);
            least = select(either(is_small, is_near), least, index(plan.band_rows));
        }
        if (axis.index == plan.strip_axis && plan.strip_points != 0) {
            // Strips are narrower where that is needed for enough tasks, so that no row is cut.
            const std::span<const Axis> axes = stage.axes;
            least = minimum(length / maximum(wanted / maximum(points_of(axes.first(k)), 1), 1),
                            maximum(plan.strip_points / maximum(points_of(axes.subspan(k + 1)), 1), plan.strip));
        } else if (axis.index == plan.strip_axis) {
            least = has_strips_of_rows ? select(is_small, least, index(plan.strip)) : minimum(least, plan.strip);
        }
        lengths[k] =
            declare_size(host, axis.index->name + "_part", part_length(length, least, index(granule_of(axis, plan))));
        counts[k] = declare_size(host, axis.index->name + "_parts", divide_up(length, lengths[k]));
        tasks.count = tasks.count * counts[k];
        wanted = wanted / maximum(counts[k], 1);
    }

    // Tasks that follow one another go down a strip.
    strips_first();
    Foreach own = stage;
    Expr number = declare(tasks.body, "task", cast(Type::I64, make({.op = Op::GroupIndex, .type = Type::U32})));
    for (size_t place = order.size(); place-- > 0;) {
        const size_t k = order[place];
        own.axes[k] = part_of(stage.axes[k], place == 0 ? number : number % counts[k], lengths[k], tasks.body);
        number = number / counts[k];
    }
    tasks.body.emplace_back(std::move(own));
    return tasks;
}

} // namespace kgenc::cpu
