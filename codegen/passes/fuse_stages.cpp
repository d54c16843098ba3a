#include "codegen/passes/fuse_stages.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/merge_loops.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t largest_local_temp = 64;

/// Whether the stores that always run reach every element of `buffer`. `loops` are the axes around the block.
bool overwrites(Statements block, const Var& buffer, const std::vector<Axis>& loops = {}) {
    for (const Stmt& stmt : block) {
        if (const auto* store = stmt.as<Store>(); store && store->target->variable == buffer) {
            std::vector<Axis> unused = loops;
            size_t matched = 0;
            for (size_t k = 0; k < buffer->rank(); k++) {
                const size_t dimensions = buffer->dimensions.size();
                const Expr size = k < dimensions ? buffer->dimensions[k] : index(buffer->extents[k - dimensions]);
                matched += std::erase_if(unused, [&](const Axis& axis) {
                    return scalar_of(store->target->operands[k]) == axis.index && runs_to(axis, size);
                });
            }
            const bool always = trip_count(unused).value_or(0) > 0;
            if (matched == buffer->rank() && always && store->combine == Combine::None) return true;
        }
        if (!stmt.is<For>() && !stmt.is<Foreach>()) continue;
        const Block& body = *blocks_of(stmt)[0];
        std::vector<Axis> deeper = loops;
        deeper.insert(deeper.end(), axes_of(stmt).begin(), axes_of(stmt).end());
        if (!jumps_out(body) && overwrites(body, buffer, std::move(deeper))) return true;
    }
    return false;
}

/// Whether the first use of `buffer` in these statements replaces all of it. Under the `points` of a Foreach, each may
/// go on to read its own part, and reading another's would be a race.
bool is_overwritten(Statements block, const Var& buffer, const Kernel& kernel, std::vector<Axis> points = {}) {
    for (const Stmt& stmt : block) {
        if (jumps_out(only(stmt))) return false;
        const VarSet aliases = with_aliases({buffer}, kernel);
        if (!intersect(aliases, free_variables(only(stmt)))) continue;
        if (!intersect(aliases, read_variables(only(stmt))) && overwrites(only(stmt), buffer, points)) return true;
        if (stmt.is<Foreach>())
            points.insert(points.end(), axes_of(stmt).begin(), axes_of(stmt).end());
        else if (!stmt.is<For>() || trip_count(axes_of(stmt)).value_or(0) == 0)
            return false;
        return is_overwritten(*blocks_of(stmt)[0], buffer, kernel, std::move(points));
    }
    return false;
}

void remove_dead_fills(Block& block, const Kernel& kernel) {
    for (size_t k = block.size(); k-- > 0;) {
        const Statements stage = only(block[k]);
        if (!block[k].is<Foreach>()) {
            for (Block* inner : blocks_of(block[k])) remove_dead_fills(*inner, kernel);
            continue;
        }
        const VarSet written = buffers_among(written_variables(stage));
        if (written.size() == 1 && !can_fault(stage) &&
            is_overwritten(Statements(block).subspan(k + 1), *written.begin(), kernel))
            block.erase(block.begin() + static_cast<ptrdiff_t>(k));
    }
}

/// Whether each point touches only its own element of these buffers, the same one in every access.
bool stays_at_point(const Foreach& stage, const VarSet& buffers) {
    bool stays = true;
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>(); store && store->combine != Combine::None)
            stays = stays && !buffers.contains(store->target->variable);
    });
    return stays && !contains_expr(stage.body, [&](const Expr& expr) {
               if (!expr->variable || !buffers.contains(expr->variable)) return false;
               if (expr->variable->dimensions.size() != stage.axes.size() || expr->access.unproved != 0) return true;
               for (size_t k = 0; k < stage.axes.size(); k++)
                   if (scalar_of(expr->operands[k]) != stage.axes[k].index) return true;
               return false;
           });
}

bool try_fuse(Foreach& first, const Foreach& second, const Kernel& kernel) {
    Renaming renaming;
    if (first.axes.empty() || contains<Foreach>(first.body) || contains<Foreach>(second.body) ||
        !match_axes(first.axes, second.axes, renaming))
        return false;
    const VarSet first_uses = buffers_among(free_variables(first.body)),
                 second_uses = buffers_among(free_variables(second.body));
    if (!intersect(first_uses, second_uses)) return false;
    VarSet shared;
    for (const Var& buffer : with_aliases(written_variables(first.body), kernel))
        if (second_uses.contains(buffer)) shared.insert(buffer);
    for (const Var& buffer : with_aliases(written_variables(second.body), kernel))
        if (first_uses.contains(buffer)) shared.insert(buffer);
    Foreach fused = first;
    Block more = second.body;
    rename(more, renaming);
    append(fused.body, std::move(more));
    if (!stays_at_point(fused, with_aliases(shared, kernel))) return false;
    first = std::move(fused);
    return true;
}

void localise_temps(Kernel& kernel) {
    std::map<Var, int> users;
    visit_stmts(kernel.body, [&](const Stmt& stmt) {
        if (stmt.is<Foreach>())
            for (const Var& buffer : buffers_among(free_variables(only(stmt)))) users[buffer]++;
    });
    rewrite_stmts(kernel.body, [&](Stmt stmt, Block& out) {
        if (auto* stage = stmt.as<Foreach>())
            std::erase_if(kernel.temps, [&](const Var& temp) { return users[temp] == 1 && localise(*stage, temp); });
        out.push_back(std::move(stmt));
    });
    std::erase_if(kernel.temps, [&](const Var& temp) { return users[temp] == 0; });
}

void fuse_neighbours(Block& block, const Kernel& kernel) {
    Block out;
    for (Stmt& stmt : block) {
        auto* before = out.empty() ? nullptr : out.back().as<Foreach>();
        if (!stmt.is<Foreach>())
            for (Block* inner : blocks_of(stmt)) fuse_neighbours(*inner, kernel);
        else if (before && try_fuse(*before, *stmt.as<Foreach>(), kernel))
            continue;
        out.push_back(std::move(stmt));
    }
    block = std::move(out);
}

} // namespace

Var localise(Foreach& stage, const Var& temp) {
    if (temp->elements() > largest_local_temp || !stays_at_point(stage, {temp})) return {};
    const auto first_use = std::find_if(stage.body.begin(), stage.body.end(),
                                        [&](const Stmt& stmt) { return free_variables(only(stmt)).contains(temp); });
    if (first_use == stage.body.end() || read_variables(only(*first_use)).contains(temp) ||
        !overwrites(only(*first_use), temp, stage.axes))
        return {};
    Var own = local(temp->name, temp->type, temp->extents);
    rewrite_exprs(stage.body, [&](const Expr& expr) {
        if (expr->variable != temp) return expr;
        const auto indices = expr->indices().subspan(temp->dimensions.size());
        return load(own, {indices.begin(), indices.end()});
    });
    stage.body.insert(stage.body.begin(), Declare{.variable = own, .zeroed = false});
    return own;
}

void fuse_stages(Kernel& kernel) {
    remove_dead_fills(kernel.body, kernel);
    fuse_neighbours(kernel.body, kernel);
    localise_temps(kernel);
}

} // namespace kgenc::ir
