// Points that pass over their rows more than once, as in a softmax, a few at a time.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::cpu {

using namespace ir;

namespace {

constexpr int64_t most_batched = 16;

/// Cuts the body before each range that has lanes, but the first.
std::vector<Block> passes_of(const Block& body, const VarSet& lane_axes) {
    std::vector<Block> passes(1);
    bool has_range = false;
    for (const Stmt& stmt : body) {
        if (intersect(indices_of(axes_of(stmt)), lane_axes) && std::exchange(has_range, true)) passes.emplace_back();
        passes.back().push_back(stmt);
    }
    return passes;
}

} // namespace

Expr batch_size(const Foreach& stage, const VarSet& lane_axes) {
    constexpr int64_t batch_terms = 2048, costliest_term = 100;
    const std::vector<Block> passes = passes_of(stage.body, lane_axes);
    if (stage.axes.empty() || passes.size() < 2) return {};
    const VarSet own = declared_variables(stage.body);
    for (const Block& pass : passes) {
        const VarSet written = written_variables(pass);
        for (const Var& variable : free_variables(pass))
            if (own.contains(variable) && (!variable->extents.empty() || written.contains(variable))) return {};
    }
    const Stmt& range = passes[1][0];
    const auto is_costly = [](const Stmt& stmt) { return !is_range(stmt) && cost_of(only(stmt)) > costliest_term; };
    if (!is_known(axes_of(range), changed_variables(Block{stage})) || contains_stmt(stage.body, is_costly)) return {};
    return maximum(minimum(batch_terms / maximum(points_of(axes_of(range)), 1), most_batched), 1);
}

/// A pass waits for the total of the one before, which leaves a processor idle unless other rows come between.
void LoopWriter::batch_points(Block& task) {
    Foreach points = std::move(*task.back().as<Foreach>());
    task.pop_back();

    const Axis rows = points.axes.back();
    const Var first = local(rows.index->name + "0", Type::I64), pass = local("pass", Type::I64);
    const Var place({.name = "d" + rows.index->name, .type = Type::I64, .limit = most_batched - 1});
    std::vector<Block> passes = passes_of(points.body, plan.lane_axes);
    const VarSet own = declared_variables(points.body);
    std::map<Var, Expr> carried;
    Block each_batch, each_row{Declare{rows.index, first + place}};
    for (Block& statements : passes) {
        Block copies;
        Renaming renaming;
        for (const Var& variable : free_variables(statements)) {
            if (!own.contains(variable)) continue;
            const auto [kept, is_new] = carried.try_emplace(variable);
            if (is_new) {
                kept->second = load(local(variable->name + "_batch", variable->type, {most_batched}), {load(place)});
                each_batch.emplace_back(Declare{.variable = kept->second->variable, .zeroed = false});
                const auto declares = [&](const Block& other) { return declared_variables(other).contains(variable); };
                std::ranges::find_if(passes, declares)->emplace_back(Store{kept->second, load(variable)});
            }
            renaming[variable] = declare(copies, variable->name, kept->second)->variable;
        }
        rename(statements, renaming);
        statements.insert(statements.begin(), copies.begin(), copies.end());
    }
    for (int64_t k = 0; k < std::ssize(passes); k++) each_row.emplace_back(If{equal(pass, k), std::move(passes[k])});
    const For down{{place, index(0), minimum(rows.end - first, plan.batch)}, std::move(each_row)};
    each_batch.emplace_back(For{.axis = {pass, index(0), index(std::ssize(passes))}, .body = {down}, .unroll = true});
    points.axes.pop_back();
    points.body = {For{{first, rows.begin, rows.end}, std::move(each_batch), plan.batch}};
    task.emplace_back(std::move(points));
}

} // namespace kgenc::cpu
