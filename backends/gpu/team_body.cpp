#include "backends/gpu/team_body.hpp"

#include "backends/gpu/shape.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Whether every thread can simply run the statement for itself.
bool is_private(const Stmt& stmt) { return !has_ranges(only(stmt)) && !writes_buffers(only(stmt)); }

/// Whether one thread can run the statement for the team.
bool is_leaders(const Stmt& stmt) {
    if (has_ranges(only(stmt)) || jumps_out(only(stmt))) return false;
    const VarSet declared = declared_variables(only(stmt)), written = written_variables(only(stmt));
    return std::all_of(written.begin(), written.end(),
                       [&](const Var& each) { return is_buffer(each) || declared.contains(each); });
}

bool is_steering(const Stmt& stmt) { return !is_range(stmt) && !is_private(stmt) && !is_leaders(stmt); }

/// The variables whose values may differ between teams.
VarSet varying_variables(const Foreach& stage) {
    VarSet varying = changing_in(stage);
    const VarSet written = written_variables(stage.body);
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (declaration && declaration->value && !written.contains(declaration->variable) &&
            is_invariant(declaration->value, varying))
            varying.erase(declaration->variable);
        const auto* loop = stmt.as<For>();
        if (loop && is_invariant(loop->axis.begin, varying) && is_invariant(loop->axis.end, varying))
            varying.erase(loop->axis.index);
    });
    return varying;
}

bool has_uneven_loop(Statements block, const VarSet& varying) {
    return std::any_of(block.begin(), block.end(), [&](const Stmt& stmt) {
        if (!is_steering(stmt)) return false;
        const auto* loop = stmt.as<For>();
        if (stmt.is<While>() || (loop && (varying.contains(loop->axis.index) || jumps_out(loop->body)))) return true;
        const auto blocks = blocks_of(stmt);
        return std::any_of(blocks.begin(), blocks.end(),
                           [&](const Block* inner) { return has_uneven_loop(*inner, varying); });
    });
}

class TeamBody {
public:
    TeamBody(const Kernel& kernel, const Foreach& stage, const Team& team)
        : kernel(kernel), team(team), varying(varying_variables(stage)) {
        count_users(stage.body);
    }

    Block write(Statements block, const Expr& guard, bool in_loop, bool ends_point) {
        Block out, plain;
        for (const Stmt& stmt : block) {
            if (is_private(stmt)) {
                plain.push_back(stmt);
                continue;
            }
            append(out, only_if(guard, std::move(plain)));
            plain.clear();
            const bool is_last = ends_point && &stmt == &block.back();
            append(out,
                   is_steering(stmt) ? steer(stmt, guard, in_loop, is_last) : fenced(stmt, guard, in_loop, is_last));
        }
        append(out, only_if(guard, std::move(plain)));
        return out;
    }

private:
    struct Users {
        int all = 0;
        int unordered = 0; ///< all but reductions, whose merging waits for every read
    };

    const Kernel& kernel;
    const Team& team;
    VarSet varying;
    std::map<Var, Users> users; ///< of each buffer, and of what may be the same memory

    void add_user(const VarSet& variables, bool is_ordered) {
        for (const Var& buffer : with_aliases(buffers_among(variables), kernel)) {
            users[buffer].all++;
            users[buffer].unordered += is_ordered ? 0 : 1;
        }
    }

    void count_users(Statements block) {
        for (const Stmt& stmt : block) {
            if (is_steering(stmt) || is_range(stmt))
                for (const Expr* expr : expressions_of(stmt)) add_user(variables_of(*expr), false);
            if (is_steering(stmt))
                for (const Block* inner : blocks_of(stmt)) count_users(*inner);
            else
                add_user(free_variables(only(stmt)), stmt.is<Reduction>());
        }
    }

    Block fenced(const Stmt& stmt, const Expr& guard, bool in_loop, bool is_last) {
        bool before = false, after = false;
        for (const Var& buffer : buffers_among(written_variables(only(stmt)))) {
            before = before || in_loop || users[buffer].unordered > 1;
            after = after || in_loop || (users[buffer].all > 1 && !is_last);
        }
        Block out;
        if (!is_range(stmt)) {
            append_if(out, both(guard, equal(team.lane, 0)), {stmt});
            if (before) out.insert(out.begin(), Barrier{true});
        } else {
            // The bounds are read before any thread writes.
            Stmt range = stmt;
            Block bounds;
            const std::vector<Expr*> exprs = expressions_of(range);
            for (Expr* bound : {exprs[0], exprs[1]})
                if (!is_invariant(*bound, varying)) *bound = named(bounds, bound == exprs[0] ? "begin" : "end", *bound);
            out = only_if(guard, std::move(bounds));
            if (before) out.emplace_back(Barrier{true});
            append(out, team.share(std::move(range), guard));
        }
        if (after) out.emplace_back(Barrier{true});
        return out;
    }

    Block steer(Stmt stmt, const Expr& guard, bool in_loop, bool is_last) {
        Block out;
        if (auto* store = stmt.as<Store>()) { // of a call that also changes a local
            store->value = declare(out, "value", store->value);
            out = only_if(guard, std::move(out));
            append(out, fenced(stmt, guard, true, is_last));
            return out;
        }
        const auto* branch = stmt.as<If>();
        if (branch && !team.has_own_group && !is_invariant(branch->condition, varying)) {
            const Expr taken = declare(out, "taken", both(guard, branch->condition));
            append(out, write(branch->then, taken, in_loop, is_last));
            append(out, write(branch->otherwise, both(guard, negation(taken)), in_loop, is_last));
            return out;
        }
        for (Block* inner : blocks_of(stmt)) *inner = write(*inner, guard, in_loop || !branch, is_last && branch);
        out.push_back(std::move(stmt));
        return out;
    }
};

} // namespace

bool needs_own_group(const Foreach& stage) { return has_uneven_loop(stage.body, varying_variables(stage)); }

Block only_if(const Expr& condition, Block block) {
    if (is_constant(condition, 1)) return block;
    Block out, run;
    for (Stmt& stmt : block) {
        auto* declaration = stmt.as<Declare>();
        if (!declaration) {
            run.push_back(std::move(stmt));
            continue;
        }
        append_if(out, condition, std::move(run));
        run.clear();
        Expr& value = declaration->value;
        if (value && value->op == Op::Call) {
            run.emplace_back(Store{load(declaration->variable), value}, stmt.location);
            value = {};
        } else if (value && (!is_invariant(value, {}) || contains(value, [](const Expr& part) {
                       return part->op == Op::Call || (part->op == Op::Load && !part->operands.empty()) ||
                              (is_division(part->op) && part->exact);
                   }))) {
            value = select(condition, value, number(value->type, 0));
        }
        out.push_back(std::move(stmt));
    }
    append_if(out, condition, std::move(run));
    return out;
}

Block run_as_team(const Kernel& kernel, const Foreach& stage, const Team& team) {
    TeamBody writer(kernel, stage, team);
    const Statements body = stage.body;
    Block out = writer.write(body.first(team.fetches_after), team.active, false, false);
    append(out, team.fetch);
    append(out, writer.write(body.subspan(team.fetches_after), team.active, false, true));
    return out;
}

} // namespace kgenc::gpu
