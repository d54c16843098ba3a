#include "backends/gpu/group_order.hpp"

#include "codegen/ir/build.hpp"

namespace kgenc::gpu {

using namespace ir;

GroupOrder order_groups(std::span<const Axis> axes, const Expr& groups, LaunchWriter& launch, Block& device) {
    // With smaller blocks, memory would have too many pages open at once.
    constexpr int64_t block_bytes = 3 << 20;
    const Tiling& tiling = launch.plan.tiling;
    const Expr number = launch.group_number();
    std::vector<Axis> outer, inner;
    for (const Tiling::Step& step : tiling.steps)
        (outer.size() < tiling.rereading.steps ? outer : inner).push_back(axes[step.axis]);
    if (outer.empty() || !launch.plan.narrow) return {number, groups};
    const Expr wanted = divide_up(size_product(points_of(inner), index(tiling.rereading.bytes)), block_bytes);
    if (constant_value(wanted) && *constant_value(wanted) <= 1) return {number, groups};

    const Expr all = launch.count("all_groups", groups);
    const Expr passes = launch.count("passes", select(less(1, wanted), maximum(points_of(outer), 1), index(1)));
    const Expr blocks = launch.size("blocks", select(less(1, passes), wanted, index(1)));
    const Expr pass_groups = launch.count("pass_groups", divide_up(all, passes));
    const Expr block_groups = launch.count("block_groups", maximum(divide_up(pass_groups, blocks), 1));
    const Expr launched = launch.count("launched", size_product(size_product(passes, blocks), block_groups));

    const Var place = local("group", Type::I64);
    Block moved;
    const Expr own = launch.counted(moved, "started", number);
    const Expr block = launch.counted(moved, "block", own / block_groups);
    const Expr in_pass = launch.counted(moved, "in_pass", block / passes * block_groups + own % block_groups);
    const Expr in_order = launch.counted(moved, "in_order", block % passes * pass_groups + in_pass);
    moved.emplace_back(Store{load(place), select(less(in_pass, pass_groups), minimum(in_order, all), all)});
    device.emplace_back(Declare{place, number});
    append_if(device, less(1, passes), std::move(moved));
    return {load(place), launched};
}

} // namespace kgenc::gpu
