#include "backends/gpu/gpu.hpp"

#include "backends/cpu/schedule.hpp"
#include "backends/gpu/planner.hpp"
#include "backends/gpu/schedule.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/device_maths.hpp"
#include "codegen/passes/prepare.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Whether a step may be refused, or fail to build, after another has started.
bool has_several_steps(Statements block) {
    int steps = 0;
    for (const Stmt& stmt : block) {
        if (!contains<Launch>(only(stmt))) {
            steps += steps > 0 && contains<Require>(only(stmt)) ? 1 : 0;
            continue;
        }
        // The loop of one launch over many groups holds nothing else.
        const auto* loop = stmt.as<For>();
        if (stmt.is<While>() || (loop && !loop->step)) return true;
        for (const Block* inner : blocks_of(stmt))
            if (has_several_steps(*inner)) return true;
        steps++;
    }
    return steps > 1;
}

/// Adds the buffers that a statement reads after an earlier one has written them.
void find_read_back(Statements block, VarSet& written, VarSet& found) {
    for (const Stmt& stmt : block) {
        if (stmt.is<For>() || stmt.is<While>()) written.merge(buffers_among(written_variables(only(stmt))));
        if (blocks_of(stmt).empty()) {
            for (const Var& variable : read_variables(only(stmt)))
                if (written.contains(variable)) found.insert(variable);
            written.merge(buffers_among(written_variables(only(stmt))));
        }
        for (const Block* inner : blocks_of(stmt)) find_read_back(*inner, written, found);
    }
}

/// nvcc 13.0 can join the loads in two arms of a branch into one that goes through the read-only cache, if either is of
/// a `restrict` input, and so miss what the thread has just written. These are the inputs that it could do that with.
VarSet inputs_beside_read_back(Block body) {
    VarSet inputs;
    for_each_stage(body, [&](Stmt& stage) {
        VarSet written, read_back;
        find_read_back(only(stage), written, read_back);
        for (const Var& input : buffers_among(read_variables(only(stage))))
            for (const Var& other : read_back)
                if (!written.contains(input) && bytes_of(input->type) == bytes_of(other->type)) inputs.insert(input);
    });
    return inputs;
}

} // namespace

std::string launchers_text(const Module& module, const GenerateOptions& options, std::string_view target,
                           c::Printer& device, c::Printer& host, const Hooks& hooks, std::string_view calls) {
    FaultSites sites;
    const Var fault = c::make_fault_word("fault");
    Legaliser legaliser(device.pieces.routines(), fault, sites);
    c::LauncherWriter launchers(options, target, host, sites, fault);
    FunctionMap improved, captured;
    cpu::Scheduler cpu_scheduler;
    const auto improve = [&](Block& body) {
        pair_sines(body);
        if (options.fast_math) approximate_maths(body);
    };
    const Module prepared = prepare(module);
    for (size_t k = 0; k < module.kernels.size(); k++) {
        const Kernel& kernel = prepared.kernels[k];
        const auto legalise = [&](Block& body) {
            rewrite_functions(body, improved, [&](Function& function) { improve(function.body); });
            improve(body);
            hooks.device(body);
            legaliser.run(body, kernel.name);
            pass_captures(body, captured);
        };
        FlatBuffers buffers;
        const std::string name = c::prefixed("run", kernel.name);
        Block body = schedule(kernel, options.knobs, name, buffers, legalise);
        if (hooks.cpu_plans && options.knobs.empty()) {
            Block tasks = clone(cpu_scheduler.lower(kernel, name + "_cpu", buffers, legalise));
            rewrite_stmts(tasks, [](Stmt stmt, Block& out) {
                if (auto* launch = stmt.as<Launch>()) launch->group_size = index(1);
                out.push_back(std::move(stmt));
            });
            body = {If{c::handle_call("is_cpu", Type::Bool), std::move(tasks), std::move(body)}};
        }
        for (const TunedPlan& tuned : options.tuning) {
            if (tuned.target != target || tuned.kernel != kernel.name || tuned.knobs.empty()) continue;
            const Expr is_device =
                c::handle_call("device_is", Type::Bool, {c::verbatim(c::string_literal(tuned.device), Type::U64)});
            body = {If{is_device, clone(schedule(kernel, tuned.knobs, name + "_tuned", buffers, legalise)),
                       std::move(body)}};
        }
        hooks.launcher(body);
        device.aliased = c::aliased_buffers(kernel, buffers);
        for (const Var& input : inputs_beside_read_back(kernel.body)) device.aliased.insert(buffers.of(input).elements);
        const bool rehearse = has_several_steps(body);
        launchers.add(module.kernels[k], std::move(body), buffers, rehearse);
    }
    return launchers.text(calls);
}

std::vector<Knob> knobs(const Kernel& kernel, const GenerateOptions&) {
    return knobs_of(prepare({{kernel}}).kernels[0]);
}

} // namespace kgenc::gpu
