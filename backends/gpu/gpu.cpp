#include "backends/gpu/gpu.hpp"

#include "backends/gpu/driver_faults.hpp"
#include "backends/gpu/knobs.hpp"
#include "backends/gpu/schedule.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/device_maths.hpp"
#include "codegen/passes/prepare.hpp"

#include <algorithm>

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

void add_loaded_buffers(const Expr& expr, bool is_place, VarSet& loaded) {
    if (!touches_buffers(expr)) return;
    if (!is_place && expr->op == Op::Load && is_buffer(expr->variable)) loaded.insert(expr->variable);
    for (const Expr& operand : expr->operands) add_loaded_buffers(operand, takes_place(expr->op), loaded);
}

/// Not those that are only stored to or asked for an address.
VarSet loaded_buffers(Statements body) {
    VarSet loaded;
    visit_stmts(body, [&](const Stmt& stmt) {
        const Expr* target = stmt.is<Store>()      ? &stmt.as<Store>()->target
                             : stmt.is<Transfer>() ? &stmt.as<Transfer>()->to
                                                   : nullptr;
        for (const Expr* root : expressions_of(stmt)) add_loaded_buffers(*root, root == target, loaded);
    });
    return loaded;
}

/// Where a thread reads either a `restrict` buffer that it never writes or one that it does, nvcc 13.0 may pick the
/// address first and read it through the read-only cache, and so miss the write. These buffers could meet so.
VarSet unsafe_to_restrict(Statements launcher, const VarSet& aliased, bool mixes_types) {
    const auto kind = [&](const Var& buffer) {
        return std::pair(bytes_of(buffer->type), !mixes_types && is_float(buffer->type) && !is_half(buffer->type));
    };
    VarSet unsafe;
    visit_stmts(launcher, [&](const Stmt& stmt) {
        if (!stmt.is<Launch>()) return;
        const Block& body = stmt.as<Launch>()->kernel->body;
        const VarSet read = loaded_buffers(body);
        const VarSet written = written_variables(body);
        for (const Var& changing : read) {
            if (!written.contains(changing) && !aliased.contains(changing)) continue;
            for (const Var& other : read)
                if (!written.contains(other) && kind(other) == kind(changing)) unsafe.insert({other, changing});
        }
    });
    return unsafe;
}

bool has_bitcasts(const Kernel& kernel) {
    const auto has_own = [](const FunctionRef& function) { return contains_op(function->body, Op::Bitcast); };
    return contains_op(kernel.body, Op::Bitcast) || std::ranges::any_of(called_functions(kernel.body), has_own);
}

} // namespace

std::string launchers_text(const Compilation& compilation, std::string_view target, c::Printer& device,
                           c::Printer& host, const Hooks& hooks, std::string_view calls) {
    const GenerateOptions& options = compilation.options;
    const bool has_cpu_plans = hooks.cpu_plans && options.knobs.empty();
    FaultSites sites;
    const Var fault = c::make_fault_word("fault");
    Legaliser legaliser(device.pieces.routines(), fault, sites);
    c::LauncherWriter launchers(options, target, host, sites, fault);
    FunctionMap improved, captured;
    const auto improve = [&](Block& body) {
        pair_sines(body);
        if (options.fast_math) approximate_maths(body);
    };
    for (size_t k = 0; k < compilation.module.kernels.size(); k++) {
        const Kernel& kernel = compilation.prepared.kernels[k];
        const auto legalise = [&](Block& body) {
            rewrite_functions(body, improved, [&](Function& function) {
                improve(function.body);
                avoid_driver_faults(function.body, function.parameters);
            });
            improve(body);
            hooks.device(body);
            legaliser.run(body, kernel.name);
            pass_captures(body, captured);
        };
        const auto finished = [&](Block launcher, std::string_view suffix) {
            rewrite_launched(launcher, c::prefixed("run", kernel.name).append(suffix), legalise);
            return launcher;
        };
        FlatBuffers buffers = compilation.buffers(k);

        Block tasks = has_cpu_plans ? finished(clone(compilation.cpu_schedule(k)), "_cpu") : Block();
        Block body = finished(compilation.gpu_schedule(k), "");
        if (has_cpu_plans) {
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
            body = {If{is_device, finished(clone(schedule(kernel, tuned.knobs, buffers)), "_tuned"), std::move(body)}};
        }
        hooks.launcher(body);
        device.aliased = c::aliased_buffers(kernel, buffers);
        device.aliased.merge(unsafe_to_restrict(body, device.aliased, has_bitcasts(kernel)));
        const bool rehearse = has_several_steps(body);
        launchers.add(compilation.module.kernels[k], std::move(body), buffers, rehearse);
    }
    return launchers.text(calls);
}

std::vector<Knob> knobs(const Kernel& kernel, const GenerateOptions&) {
    return knobs_of(prepare({{kernel}}).kernels[0]);
}

} // namespace kgenc::gpu
