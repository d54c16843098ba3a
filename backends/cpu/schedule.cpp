#include "backends/cpu/schedule.hpp"

#include "backends/cpu/free_reads.hpp"
#include "backends/cpu/keep_terms.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/loops.hpp"
#include "backends/cpu/shapes.hpp"
#include "backends/cpu/split.hpp"
#include "backends/cpu/strips.hpp"
#include "backends/cpu/tasks.hpp"
#include "backends/cpu/walks.hpp"
#include "backends/cpu/wide_indices.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/divided_axes.hpp"
#include "codegen/passes/fold_axes.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/split_stages.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

Expr total_work(const Foreach& stage) {
    return size_product(points_of(stage.axes), work_of(stage.body, changed_variables(Block{stage})));
}

/// Whether the stage's buffers are too large for the cache to keep what it writes.
Expr outgrows_cache(const Foreach& stage) {
    Expr bytes = index(0);
    for (const Var& buffer : buffers_among(free_variables(stage.body)))
        bytes = bytes + elements_from(*buffer) * bytes_of(buffer->type);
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
    KernelLowerer(Scheduler& module, const Kernel& kernel, FlatBuffers& buffers)
        : module(module), kernel(kernel), buffers(buffers) {}

    void lower_stages(Block& host) {
        rewrite_stages(host, [&](Foreach stage, Block& out) { lower_stage(std::move(stage), out); });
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
    int stages = 0;
    Renaming originals; ///< of packed and joined buffers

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
        Block parts = part_combines(stage);
        if (parts.empty()) parts = part_divided_rows(stage);
        if (!parts.empty()) {
            lower_stages(parts);
            return append(host, std::move(parts));
        }
        const std::string name = fmt::format("_stage{}", ++stages);
        stage = shaped(std::move(stage));
        mark_free_reads(stage);
        launch_densest(name, stage, dense_forms(stage), host);
    }

    void launch_densest(const std::string& name, const Foreach& stage, std::span<const DenseForm> forms, Block& host) {
        if (forms.empty()) return turn_and_launch(name, stage, host);
        const DenseForm& form = forms.front();
        buffers.alias(form.buffers);
        buffers.set_row_strides(form.row_strides);
        for (const auto& [alias, buffer] : form.buffers) originals[alias] = original_of(buffer);
        append(host, form.sizes);
        Block dense, strided;
        for (const Stmt& stmt : form.first) {
            if (const auto* first = stmt.as<Foreach>())
                launch({name + "_first", *first, Plan{}, total_work(*first)}, dense);
            else
                dense.push_back(stmt);
        }
        launch_densest(name + form.suffix, form.stage, forms.subspan(form.stands_aside ? forms.size() : 1), dense);
        if (form.rest) launch({name + "_rest", *form.rest, Plan{}, total_work(*form.rest)}, dense);
        if (!is_constant(form.condition, 1)) {
            if (form.is_usual)
                launch({name, stage, Plan{}, total_work(stage)}, strided);
            else if (form.stands_aside)
                launch_densest(name, stage, forms.subspan(1), strided);
            else
                split_and_launch(name, stage, strided);
        }
        append_if(host, form.condition, std::move(dense), std::move(strided));
    }

    void turn_and_launch(const std::string& name, const Foreach& stage, Block& host) {
        Block choice;
        split_and_launch(name, stage, choice);
        const auto prefer = [&](const std::string& suffix, const AcrossRows& rows) {
            Block across, either_way;
            launch({name + suffix, rows.stage, rows.plan, total_work(stage)}, across);
            append_if(either_way, rows.condition, std::move(across), std::move(choice));
            choice = std::move(either_way);
        };
        if (const auto walks = across_walks(stage)) prefer("_across", *walks);
        for (const AcrossRows& rows : with_short_rows(stage, changing_in(stage))) prefer("_short", rows);
        append(host, std::move(choice));
    }

    void split_and_launch(const std::string& name, const Foreach& stage, Block& host) {
        const Plan plan = plan_for(stage);
        const Split split = plan_split(stage, plan);
        const Expr splits = split.kind == Split::Kind::None ? boolean(false) : split.condition;
        Block in_parts, whole;
        if (!is_constant(splits, 0)) in_parts = launch_parts(name, stage, plan, split);
        if (!is_constant(splits, 1)) {
            Foreach own = stage;
            const bool has_lanes = static_cast<bool>(lane_axis_of(stage, plan));
            if (!has_lanes) keep_terms(own.body, changing_in(stage));
            launch({name, own, has_lanes ? plan : plan_for(own), total_work(own)}, whole);
        }
        append_if(host, splits, std::move(in_parts), std::move(whole));
    }

    Block launch_parts(const std::string& name, const Foreach& stage, const Plan& whole, const Split& split) {
        Block host;
        if (split.kind == Split::Kind::Stages) {
            host = ir::split_stage(stage);
            lower_stages(host);
        } else if (split.kind == Split::Kind::Strips) {
            const Foreach strips = in_strips(stage, split.lane_axis, host);
            Plan plan = plan_for(strips);
            plan.may_stream = false;
            plan.is_swept = true;
            plan.fetched = buffers_among(free_variables(stage.body));
            launch({name + "_strips", strips, plan, total_work(stage)}, host);
        } else {
            SplitStages two =
                split.kind == Split::Kind::Copies ? use_copies(stage, split) : split_reduction(stage, split);
            host = std::move(two.host);
            Plan plan = split.kind == Split::Kind::Copies ? plan_inside(two.parts) : plan_for(two.parts);
            plan.aligned_axis = two.aligned_axis;
            plan.batch = {};
            plan.is_swept = split.kind == Split::Kind::Sweeps;
            if (split.kind != Split::Kind::Copies) plan.fetched = whole.fetched;
            launch({name + "_parts", two.parts, plan, total_work(stage), two.exclusive}, host);
            plan = split.kind == Split::Kind::Chunks ? Plan{} : plan_for(two.totals);
            launch({name + "_totals", two.totals, plan, total_work(two.totals)}, host);
        }
        return host;
    }

    /// Null if the plan's vectors cannot be had.
    std::optional<LaneCode> write_task(const Job& job, Block task, const Expr& is_large, LaneSetting setting) {
        const VarSet changing = changing_in(job.stage);
        LoopWriter loops(job.plan, changing, is_large, setting);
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
        return write_task({job.name, job.stage, Plan{}}, task, boolean(false), {})->block;
    }

    Stmt launch_of(const std::string& name, const Job& job, Block task, const Expr& count) {
        combine_plainly(task, flat(job.exclusive));
        Launch launch = outline(name, std::move(task), 1);
        launch.groups = count;
        launch.group_size = index(job.plan.irregular ? 1 : 0);
        return launch;
    }

    /// The kernel's own buffers that the stage only writes.
    VarSet results_of(const Foreach& stage) const {
        VarSet results = buffers_among(written_variables(stage.body));
        const VarSet read = read_variables(stage.body);
        std::erase_if(results, [&](const Var& buffer) {
            const Var original = original_of(buffer);
            return std::ranges::count(kernel.arguments, original) + std::ranges::count(kernel.temps, original) == 0 ||
                   read.contains(buffer) || buffer->dimensions.empty();
        });
        return results;
    }

    LaneSetting setting_for(const Job& job, const VarSet& results) {
        LaneSetting setting;
        setting.reads_halves = job.plan.reads_halves;
        setting.read_once = flat(job.plan.read_once);
        if (job.plan.may_stream) setting.streamed = flat(results);
        constexpr int64_t most_open_lines = 4;
        setting.streams_narrow = job.plan.band_rows != 0 && job.plan.open_lines <= most_open_lines;
        VarSet turned = job.plan.walked;
        for (const KeptRow& row : job.plan.kept_rows) turned.insert(row.first->variable);
        // A buffer whose last dimension has become a record still has that dimension's stride.
        for (const Var& buffer : turned)
            setting.rows[buffers.of(buffer).elements] = load(buffers.of(buffer).strides[buffer->dimensions.size() - 2]);
        const VarSet changing = changing_in(job.stage);
        for (const Var& buffer : buffers_among(free_variables(job.stage.body)))
            if (is_small_table(*buffer) && !changing.contains(buffer))
                setting.tables[buffers.of(buffer).elements] = table_length(*buffer);
        return setting;
    }

    void launch(Job job, Block& host) {
        if (job.plan.batch) job.plan.batch = declare_size(host, "batch", job.plan.batch);
        const Tasks tasks = cut_into_tasks(job.stage, job.plan, job.work, host);
        const VarSet results = results_of(job.stage);
        const Expr is_large = results.empty() ? boolean(false) : declare(host, "is_large", outgrows_cache(job.stage));
        job.plan.open_lines = count_open_lines(job.stage, job.plan, results);
        LaneSetting setting = setting_for(job, results);
        std::optional<LaneCode> code = write_task(job, tasks.body, is_large, setting), narrower;
        Expr is_modest = boolean(true);
        const auto is_double = [](const Expr& expr) { return expr->type == Type::F64; };
        if (!code || (code->lane_bytes == 8 && !contains_expr(job.stage.body, is_double))) {
            ModestSizes sizes = modest_sizes(job.stage);
            setting.assumed.merge(sizes.ranges);
            is_modest = sizes.condition;
            if (!is_constant(is_modest, 1)) narrower = write_task(job, tasks.body, is_large, setting);
        }
        if (narrower && (!code || narrower->lane_bytes < code->lane_bytes))
            append_if(host, is_modest, {launch_of(job.name, job, std::move(narrower->block), tasks.count)},
                      {launch_of(job.name + "_huge", job, scalar_task(job, tasks.body), tasks.count)});
        else
            host.push_back(
                launch_of(job.name, job, code ? std::move(code->block) : scalar_task(job, tasks.body), tasks.count));
    }
};

Block Scheduler::lower(const Kernel& kernel, FlatBuffers buffers) {
    Block host;
    for (const Var& temp : kernel.temps) host.emplace_back(Declare{.variable = temp, .zeroed = false});
    append(host, kernel.body);
    KernelLowerer(*this, kernel, buffers).lower_stages(host);
    guard_accesses(host);
    buffers.flatten(host);
    return host;
}

} // namespace kgenc::cpu
