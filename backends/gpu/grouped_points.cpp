#include "backends/gpu/grouped_points.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/divided_axes.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::gpu {

using namespace ir;

Tiling tile_within_groups(std::span<const Axis> axes, Statements body, Callback<Tiling(const Pattern&)> choose) {
    constexpr int64_t least_group = 4;
    const Pattern given(axes, body);
    const Axis& axis = axes[given.fast];
    if (given.footprints.scattered().empty() || !is_constant(axis.begin, 0)) return choose(given);
    const Var group = local("group", Type::I64);
    int64_t common = 0;
    Block steady(body.begin(), body.end());
    rewrite_exprs(steady, [&](const Expr& expr) {
        const int64_t divisor = divisor_of(expr, axis.index);
        if (divisor == 0 || divisor % least_group != 0) return expr;
        common = std::gcd(common, divisor);
        return load(group);
    });
    if (common == 0) return choose(given);
    const Pattern pattern(axes, steady);
    if (pattern.fast != given.fast || pattern.footprints.scattered().size() == given.footprints.scattered().size())
        return choose(given);
    Tiling tiling = choose(pattern);
    int64_t& size = tiling.steps.back().size;
    const int64_t within = std::gcd(size, common);
    if (tiling.points() == size) tiling.repeats = std::max(tiling.repeats, std::min(size / within, least_group));
    size = within;
    tiling.lead = 0;
    tiling.aligns_to = {};
    tiling.aligned_row = {};
    return tiling;
}

} // namespace kgenc::gpu
