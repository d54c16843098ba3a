#include "backends/cpu/strips.hpp"

#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

bool is_long_walk(const Stmt& stmt, const VarSet& own) {
    const auto* loop = stmt.as<For>();
    return loop && !loop->step && !jumps_out(loop->body) && loop->axis.index->type == Type::I64 &&
           trip_count(axes_of(stmt)).value_or(largest_size) > few_rows && is_known(axes_of(stmt), own);
}

Foreach in_strips(const Foreach& stage, const Var& lane_axis, Block& host) {
    constexpr int64_t least_strip = 1024, rows = 4;
    Foreach out{.axes = stage.axes};
    Axis& strips = *std::ranges::find(out.axes, lane_axis, &Axis::index);
    const Axis lane = strips;
    const Expr strip = declare_size(host, "strip", part_length(length_of(lane), index(least_strip), index(64)));
    strips = {local("strip", Type::I64), index(0), divide_up(length_of(lane), strip)};
    const Axis points = part_of(lane, load(strips.index), strip, out.body);

    const VarSet own = changed_variables(Block{stage});
    Block steps;
    for (const Stmt& stmt : stage.body) {
        if (!is_long_walk(stmt, own)) {
            if (steps.empty() || !steps.back().is<Foreach>()) steps.emplace_back(Foreach{{points}});
            steps.back().as<Foreach>()->body.push_back(stmt);
            continue;
        }
        For sweep = *stmt.as<For>();
        const Axis sweeps{local("sweep", Type::I64), index(0), divide_up(length_of(sweep.axis), rows)};
        Block each;
        sweep.axis = part_of(sweep.axis, load(sweeps.index), index(rows), each);
        sweep.unroll = false;
        each.emplace_back(Foreach{{points}, {std::move(sweep)}});
        steps.emplace_back(For{sweeps, std::move(each)});
    }
    std::vector<Var> carriers;
    carry_locals(steps, declared_variables(stage.body), stage.axes, carriers);
    for (const Var& carrier : carriers) host.emplace_back(Declare{.variable = carrier, .zeroed = false});
    append(out.body, std::move(steps));
    return out;
}

} // namespace kgenc::cpu
