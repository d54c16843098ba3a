#include "backends/cpu/schedule.hpp"

#include "backends/cpu/gather_combines.hpp"
#include "backends/cpu/keep_terms.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/loops.hpp"
#include "backends/cpu/split.hpp"
#include "backends/cpu/tasks.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/fold_axes.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/short_axes.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/unroll.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// With sizes up to this, indices and their sums fit 32-bit lanes.
constexpr int64_t modest_size = int64_t{1} << 30;

bool has_long_loops(const Foreach& stage) {
    return contains_stmt(stage.body, [](const Stmt& stmt) { return !trip_count(axes_of(stmt)); });
}

Foreach shaped(Foreach stage) {
    gather_combines(stage);
    if (has_long_loops(stage)) return stage;
    sink_short_axes(stage);
    // Each field of a transposed record needs a square of its own.
    constexpr int64_t costliest_unrolled = 64;
    if (stage.axes.size() < 2 || cost_of(stage.body) > costliest_unrolled) return stage;
    Foreach unrolled = stage;
    unroll_short_loops(unrolled.body, widest_spacing);
    return !is_transpose(stage) && is_transpose(unrolled) ? unrolled : stage;
}

/// One long row has no ragged ends. It is worth a second copy of a stage that is bound by memory.
std::optional<FoldedStage> folded_stage(const Foreach& stage) {
    constexpr int64_t costliest_folded = 100;
    if (cost_of(stage.body) > costliest_folded || !reduce_buffers(stage.body).empty()) return {};
    std::optional<FoldedStage> folded = fold_axes(stage);
    return folded && !folded->divides ? folded : std::nullopt;
}

Expr total_work(const Foreach& stage) {
    return size_product(points_of(stage.axes), work_of(stage.body, changed_variables(Block{stage})));
}

/// Whether the stage's buffers are too large for the cache to keep what it writes.
Expr outgrows_cache(const Foreach& stage) {
    Expr bytes = index(0);
    for (const Var& buffer : buffers_among(free_variables(stage.body)))
        bytes = bytes + elements_of(*buffer) * bytes_of(buffer->type);
    return less(intrinsic("cache_bytes", Type::I64), bytes);
}

void combine_plainly(Block& task, const VarSet& exclusive) {
    rewrite_stmts(task, [&](Stmt stmt, Block& out) {
        auto* store = stmt.as<Store>();
        if (store && store->combine != Combine::None && exclusive.contains(store->target->variable)) {
            const Expr value = named(out, "value", store->value);
            const Expr place = load(store->target->variable, {named(out, "place", store->target->operands[0])});
            *store = {place, combined(store->combine, place, value)};
        }
        out.push_back(std::move(stmt));
    });
}

} // namespace

class Scheduler::KernelLowerer {
public:
    KernelLowerer(Scheduler& module, const Kernel& kernel, FlatBuffers& buffers, std::string prefix,
                  Callback<void(Block&)> legalise)
        : module(module), kernel(kernel), buffers(buffers), prefix(std::move(prefix)), legalise(legalise) {}

    void lower_stages(Block& host) {
        Block out;
        for (Stmt& stmt : host) {
            if (auto* stage = stmt.as<Foreach>()) {
                lower_stage(std::move(*stage), out);
                continue;
            }
            for (Block* inner : blocks_of(stmt)) lower_stages(*inner);
            out.push_back(std::move(stmt));
        }
        host = std::move(out);
    }

private:
    /// What one Launch is made from.
    struct Job {
        std::string name;
        const Foreach& stage;
        Plan plan;
        Expr work;
        VarSet exclusive;
    };

    Scheduler& module;
    const Kernel& kernel;
    FlatBuffers& buffers;
    std::string prefix;
    Callback<void(Block&)> legalise;
    int stages = 0;
    Renaming originals; ///< of folded buffers

    VarSet flat(const VarSet& shaped) {
        VarSet result;
        for (const Var& buffer : shaped)
            if (buffer->layout != Layout::View) result.insert(buffers.of(buffer).elements);
        return result;
    }

    Var original_of(const Var& buffer) const { return originals.contains(buffer) ? originals.at(buffer) : buffer; }

    VarSet changing_in(const Foreach& stage) const {
        VarSet changing;
        for (const Var& buffer : buffers_among(written_variables(stage.body))) changing.insert(original_of(buffer));
        changing = with_aliases(std::move(changing), kernel);
        for (const auto& [alias, buffer] : originals)
            if (changing.contains(buffer)) changing.insert(alias);
        return changing;
    }

    Plan plan_for(const Foreach& stage) const { return plan_stage(stage, changing_in(stage)); }

    void lower_stage(Foreach stage, Block& host) {
        for (Axis& axis : stage.axes)
            for (Expr* bound : {&axis.begin, &axis.end})
                if (can_fault(*bound)) *bound = declare(host, axis.index->name + "_bound", *bound);
        const std::string name = fmt::format("{}_stage{}", prefix, ++stages);
        stage = shaped(std::move(stage));
        const auto folded = folded_stage(stage);
        if (!folded) return split_and_launch(name, stage, host);
        buffers.alias(folded->buffers);
        originals.insert(folded->buffers.begin(), folded->buffers.end());
        Block dense = folded->sizes, strided;
        split_and_launch(name + "_dense", folded->stage, dense);
        split_and_launch(name, stage, strided);
        append_if(host, folded->is_dense, std::move(dense), std::move(strided));
    }

    void split_and_launch(const std::string& name, const Foreach& stage, Block& host) {
        const Plan plan = plan_for(stage);
        const Split split = plan_split(stage, plan);
        const Expr splits = split.kind == Split::Kind::None ? boolean(false) : split.condition;
        Block in_parts, whole;
        if (!is_constant(splits, 0)) {
            SplitStages two = split_stage(stage, split);
            in_parts = std::move(two.host);
            launch({name + "_parts", two.parts, plan_for(two.parts), total_work(stage), two.exclusive}, in_parts);
            const Plan few_totals;
            launch({name + "_totals", two.totals, split.kind == Split::Kind::Chunks ? few_totals : plan_for(two.totals),
                    total_work(two.totals)},
                   in_parts);
        }
        if (!is_constant(splits, 1)) {
            Foreach own = stage;
            if (!intersect(plan.lane_axes, indices_of(stage.axes))) keep_terms(own.body, changing_in(stage));
            launch({name, own, plan_for(own), total_work(own)}, whole);
        }
        Block usual, turned;
        append_if(usual, splits, std::move(in_parts), std::move(whole));
        const auto short_rows = plan_short_rows(stage, plan, changing_in(stage));
        if (short_rows) launch({name + "_short", stage, short_rows->plan, total_work(stage)}, turned);
        append_if(host, short_rows ? short_rows->condition : boolean(false), std::move(turned), std::move(usual));
    }

    /// Null if the plan's vectors cannot be had.
    std::optional<LaneCode> write_task(const Job& job, Block task, LaneSetting setting) {
        const VarSet changing = changing_in(job.stage);
        LoopWriter loops(job.plan, changing, setting);
        loops.run(task, job.stage.axes);
        guard_accesses(task);
        simplify(task);
        buffers.flatten(task);
        mark_exact(task);
        remove_dead_code(task,
                         setting.streams && !job.plan.lane_axes.empty() ? variables_of(setting.streams) : VarSet{});
        if (job.plan.lane_axes.empty()) return LaneCode{std::move(task)};
        setting.changing = flat(changing);
        return vectorise(task, setting, loops.least_bytes, module.lane_functions);
    }

    Block scalar_task(const Job& job, const Block& task) {
        return write_task({job.name, job.stage, Plan{}}, task, {})->block;
    }

    Stmt launch_of(const std::string& name, const Job& job, Block task, const Expr& count) {
        combine_plainly(task, flat(job.exclusive));
        legalise(task);
        Launch launch = outline(name, std::move(task), 1);
        for (const Var& buffer : launch.kernel->parameters)
            if (is_buffer(buffer)) buffers.leave_alone(buffer);
        launch.groups = count;
        launch.group_size = index(job.plan.irregular ? 1 : 0);
        return launch;
    }

    void launch(const Job& job, Block& host) {
        const Tasks tasks = cut_into_tasks(job.stage, job.plan, job.work, host);
        LaneSetting setting;
        VarSet streamed = buffers_among(written_variables(job.stage.body));
        const VarSet read = read_variables(job.stage.body);
        std::erase_if(streamed, [&](const Var& buffer) {
            return std::ranges::count(kernel.arguments, original_of(buffer)) +
                           std::ranges::count(kernel.temps, original_of(buffer)) ==
                       0 ||
                   read.contains(buffer) || buffer->dimensions.empty();
        });
        setting.streamed = flat(streamed);
        setting.streams_narrow = !job.plan.band_axis;
        if (!streamed.empty()) setting.streams = declare(host, "is_large", outgrows_cache(job.stage));

        std::optional<LaneCode> code = write_task(job, tasks.body, setting), narrower;
        Expr is_modest = boolean(true);
        const auto is_double = [](const Expr& expr) { return expr->type == Type::F64; };
        if (!code || (code->lane_bytes == 8 && !contains_expr(job.stage.body, is_double))) {
            for (const Var& size : free_variables(Block{job.stage})) {
                if (size->storage != Storage::Size) continue;
                setting.assumed[size] = {0, modest_size};
                is_modest = both(is_modest, at_most(size, modest_size));
            }
            if (!is_constant(is_modest, 1)) narrower = write_task(job, tasks.body, setting);
        }
        if (narrower && (!code || narrower->lane_bytes < code->lane_bytes))
            append_if(host, is_modest, {launch_of(job.name, job, std::move(narrower->block), tasks.count)},
                      {launch_of(job.name + "_huge", job, scalar_task(job, tasks.body), tasks.count)});
        else
            host.push_back(
                launch_of(job.name, job, code ? std::move(code->block) : scalar_task(job, tasks.body), tasks.count));
    }
};

Block Scheduler::lower(const Kernel& kernel, const std::string& prefix, FlatBuffers& buffers,
                       Callback<void(Block&)> legalise) {
    Block host;
    for (const Var& temp : kernel.temps) host.emplace_back(Declare{.variable = temp, .zeroed = false});
    append(host, kernel.body);
    KernelLowerer(*this, kernel, buffers, prefix, legalise).lower_stages(host);
    guard_accesses(host);

    buffers.flatten(host);
    return host;
}

std::string explain_plans(const Kernel& kernel) {
    std::string text;
    int number = 0;
    Block host = kernel.body;
    for_each_stage(host, [&](const Stmt& stmt) {
        const Foreach stage = shaped(*stmt.as<Foreach>());
        const std::string axes = join(stage.axes, ", ", [](const Axis& axis) { return axis.index->name; });
        text += fmt::format("stage {}, {}:\n", ++number, axes.empty() ? "one point" : "over " + axes);
        if (folded_stage(stage)) text += "  dense buffers' rows are joined into one\n";
        const VarSet changing = with_aliases(buffers_among(written_variables(stage.body)), kernel);
        const Plan plan = plan_stage(stage, changing);
        if (const auto short_rows = plan_short_rows(stage, plan, changing))
            text += fmt::format("  {}, when rows are short\n", describe(short_rows->plan, stage));
        const Split split = plan_split(stage, plan);
        if (split.kind != Split::Kind::None) text += fmt::format("  {}\n", describe(split));
        if (split.kind == Split::Kind::None || !is_constant(split.condition, 1))
            text += fmt::format("  {}{}\n", split.kind == Split::Kind::None ? "" : "otherwise ", describe(plan, stage));
    });
    return text.empty() ? "nothing to run\n" : text;
}

} // namespace kgenc::cpu
