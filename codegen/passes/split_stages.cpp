#include "codegen/passes/split_stages.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A reduction of no more points than this stays with the statements around it.
constexpr int64_t short_reduction = 64;

bool is_wide(const Stmt& stmt) {
    return stmt.is<Foreach>() ||
           (stmt.is<Reduction>() && trip_count(axes_of(stmt)).value_or(largest_size) > short_reduction);
}

bool has_wide_work(const Stmt& stmt) {
    return contains_stmt(only(stmt), [](const Stmt& inner) { return is_wide(inner) || inner.is<Require>(); });
}

class StageSplitter {
public:
    explicit StageSplitter(std::vector<Axis> outer) : outer(std::move(outer)) {}

    Block run(Block body, std::vector<Var>& temps) {
        for (const Axis& axis : outer) on_device.insert(axis.index);
        for (size_t known = SIZE_MAX; known != on_device.size() + flagged_loops;) {
            known = on_device.size() + flagged_loops;
            classify(body, false);
        }
        Block host;
        emit(std::move(body), boolean(true), host);
        flush(host);
        carry_locals(host, on_device, outer, temps);
        return host;
    }

private:
    std::vector<Axis> outer;
    VarSet on_device; ///< the locals that the launcher cannot know
    size_t flagged_loops = 0;
    Block pending; ///< device statements that are not yet in a stage
    Expr pending_guard;

    bool is_host(const Expr& expr) const {
        return !mentions(expr, on_device) && !touches_buffers(expr) && !needs_device(expr);
    }

    bool own_exprs_are_host(const Stmt& stmt) const {
        const auto exprs = expressions_of(stmt);
        return std::all_of(exprs.begin(), exprs.end(), [&](const Expr* expr) { return is_host(*expr); });
    }

    bool has_device_jump(Statements block, bool guarded) const {
        return std::any_of(block.begin(), block.end(), [&](const Stmt& stmt) {
            const auto* branch = stmt.as<If>();
            if (!branch) return guarded && (stmt.is<Break>() || stmt.is<Continue>());
            const bool inside = guarded || !is_host(branch->condition);
            return has_device_jump(branch->then, inside) || has_device_jump(branch->otherwise, inside);
        });
    }

    /// Whether the launcher runs the whole of a statement that has no wide work.
    bool runs_on_host(const Stmt& stmt, bool guarded) const {
        if (guarded || (!outer.empty() && can_fault(only(stmt)))) return false;
        return !contains_stmt(only(stmt), [&](const Stmt& inner) {
            const auto* declaration = inner.as<Declare>();
            return !own_exprs_are_host(inner) || inner.is<Reduction>() ||
                   (declaration &&
                    (on_device.contains(declaration->variable) || !declaration->variable->extents.empty()));
        });
    }

    /// Whether the launcher steers the statement, and its parts are placed one by one.
    bool is_steered(const Stmt& stmt, bool guarded) const {
        if (stmt.is<If>()) return has_wide_work(stmt) || jumps_out(only(stmt));
        if (!stmt.is<For>() && !stmt.is<While>()) return false;
        return has_wide_work(stmt) && own_exprs_are_host(stmt) && !(guarded && stmt.is<While>()) &&
               !has_device_jump(*blocks_of(stmt)[0], guarded);
    }

    /// The launcher cannot wait to learn that a loop has ended, so it runs every turn and a flag makes the rest idle.
    void flag_jumps(Block& block, size_t at, bool guarded) {
        auto* loop = block[at].as<For>();
        if (!loop || !has_wide_work(block[at]) || !own_exprs_are_host(block[at]) ||
            !has_device_jump(loop->body, guarded))
            return;
        const Var done = local("done", Type::Bool);
        loop->body = {If{negation(load(done)), remove_jumps(std::move(loop->body), done)}};
        block.insert(block.begin() + static_cast<ptrdiff_t>(at), Declare{done, boolean(false)});
        flagged_loops++;
    }

    void classify(Block& block, bool guarded) {
        for (size_t k = 0; k < block.size(); k++) {
            flag_jumps(block, k, guarded);
            Stmt& stmt = block[k];
            if (is_steered(stmt, guarded)) {
                for (Block* inner : blocks_of(stmt)) classify(*inner, guarded || !own_exprs_are_host(stmt));
            } else if (has_wide_work(stmt) || !runs_on_host(stmt, guarded)) {
                for (const Var& variable : changed_variables(only(stmt)))
                    if (!is_buffer(variable)) on_device.insert(variable);
            }
        }
    }

    void add_stage(std::vector<Axis> axes, Block body, const Expr& guard, Location location, Block& host) const {
        Foreach stage{.axes = outer};
        stage.axes.insert(stage.axes.end(), axes.begin(), axes.end());
        append_if(stage.body, guard, std::move(body));
        host.emplace_back(std::move(stage), location);
    }

    void flush(Block& host) {
        if (pending.empty()) return;
        const Location location = pending[0].location;
        add_stage({}, std::move(pending), pending_guard, location, host);
        pending.clear();
    }

    void add_foreach(Foreach points, const Expr& guard, Location location, Block& host) const {
        const auto inner = std::find_if(points.axes.begin(), points.axes.end(), [&](const Axis& axis) {
            const bool harmless =
                (outer.empty() && is_constant(guard, 1)) || !(can_fault(axis.begin) || can_fault(axis.end));
            return !is_host(axis.begin) || !is_host(axis.end) || !harmless;
        });
        if (inner != points.axes.end()) points.body = {Foreach{{inner, points.axes.end()}, std::move(points.body)}};
        add_stage({points.axes.begin(), inner}, std::move(points.body), guard, location, host);
    }

    void add_device_stmt(Stmt stmt, const Expr& guard, Block& host) {
        // A stage that spreads a reduction repeats what comes before it, so that must have no effect.
        const bool repeatable = std::none_of(pending.begin(), pending.end(), has_wide_work) &&
                                buffers_among(written_variables(pending)).empty();
        if (!same(guard, pending_guard) || (has_wide_work(stmt) && !repeatable)) flush(host);
        Block added{std::move(stmt)};
        rewrite_stmts(added, [](Stmt inner, Block& out) {
            if (const auto* requirement = inner.as<Require>())
                out.emplace_back(Evaluate{check(requirement->condition, requirement->message, inner.location)});
            else
                out.push_back(std::move(inner));
        });
        append(pending, std::move(added));
        pending_guard = guard;
    }

    void emit_steered(Stmt stmt, const Expr& guard, Block& host) {
        auto* branch = stmt.as<If>();
        if (branch && !is_host(branch->condition)) {
            const Var taken = local("taken", Type::Bool);
            on_device.insert(taken);
            add_device_stmt(Declare{taken, branch->condition}, guard, host);
            emit(std::move(branch->then), both(guard, load(taken)), host);
            emit(std::move(branch->otherwise), both(guard, negation(load(taken))), host);
            return;
        }
        flush(host);
        for (Block* inner : blocks_of(stmt)) {
            Block steered;
            emit(std::move(*inner), guard, steered);
            flush(steered);
            *inner = std::move(steered);
        }
        host.push_back(std::move(stmt));
    }

    void emit(Block block, const Expr& guard, Block& host) {
        const bool guarded = !is_constant(guard, 1);
        for (Stmt& stmt : block) {
            const auto* requirement = stmt.as<Require>();
            if (is_steered(stmt, guarded)) {
                emit_steered(std::move(stmt), guard, host);
            } else if (auto* points = stmt.as<Foreach>()) {
                flush(host);
                add_foreach(std::move(*points), guard, stmt.location, host);
            } else if (requirement ? !guarded && !mentions(requirement->condition, on_device) &&
                                         !touches_buffers(requirement->condition)
                                   : !has_wide_work(stmt) && runs_on_host(stmt, guarded)) {
                if (!stmt.is<Declare>()) flush(host);
                host.push_back(std::move(stmt));
            } else {
                add_device_stmt(std::move(stmt), guard, host);
            }
        }
    }
};

} // namespace

void split_stages(Kernel& kernel) { kernel.body = StageSplitter({}).run(std::move(kernel.body), kernel.temps); }

Block split_stage(const Foreach& stage) {
    std::vector<Var> temps;
    Block stages = StageSplitter(stage.axes).run(stage.body, temps), out;
    for (const Var& temp : temps) out.emplace_back(Declare{.variable = temp, .zeroed = false});
    append(out, std::move(stages));
    return out;
}

} // namespace kgenc::ir
