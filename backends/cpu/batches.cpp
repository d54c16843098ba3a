// Points that total their rows, or pass over them more than once as a softmax does, a few at a time.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/folds.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::cpu {

using namespace ir;

namespace {

constexpr int64_t most_batched = 16;

bool has_lanes(const Stmt& stmt, const VarSet& lane_axes) { return intersect(indices_of(axes_of(stmt)), lane_axes); }

/// Null unless the statement's totals may be left in their lanes. Wide integers may be summed in narrower lanes, and
/// bytes have too many lanes for a batch to fill.
const Reduction* folded_later(const Stmt& stmt, const VarSet& lane_axes) {
    const auto* reduction = stmt.as<Reduction>();
    const auto suits = [](const Accumulator& sum) {
        return sum.total->extents.empty() && bytes_of(sum.total->type) > 1 &&
               !(sum.kind == Combine::Sum && is_integer(sum.total->type) && bytes_of(sum.total->type) == 8);
    };
    return reduction && has_lanes(stmt, lane_axes) && std::ranges::all_of(reduction->accumulators, suits) ? reduction
                                                                                                          : nullptr;
}

/// Cuts the body after each such reduction, and between other ranges that have lanes.
std::vector<Block> passes_of(const Block& body, const VarSet& lane_axes) {
    std::vector<Block> passes(1);
    bool has_range = false;
    for (const Stmt& stmt : body) {
        if (has_lanes(stmt, lane_axes) && std::exchange(has_range, true)) passes.emplace_back();
        passes.back().push_back(stmt);
        if (!folded_later(stmt, lane_axes)) continue;
        passes.emplace_back();
        has_range = false;
    }
    return passes;
}

} // namespace

Expr batch_size(const Foreach& stage, const VarSet& lane_axes) {
    constexpr int64_t batch_terms = 4096, costliest_term = 100;
    const std::vector<Block> passes = passes_of(stage.body, lane_axes);
    if (stage.axes.empty() || passes.size() < 2) return {};
    const VarSet own = declared_variables(stage.body);
    // A merge of lanes serves several points, so it may use nothing of one point's.
    for (const Stmt& stmt : stage.body)
        if (const Reduction* totals = folded_later(stmt, lane_axes)) {
            VarSet used = free_variables(totals->combine);
            for (const Accumulator& sum : totals->accumulators)
                std::erase_if(used, [&](const Var& variable) { return variable == sum.total || variable == sum.term; });
            if (intersect(used, own) || intersect(used, indices_of(stage.axes))) return {};
        }
    for (const Block& pass : passes)
        for (const Var& variable : free_variables(pass))
            if (own.contains(variable) && !variable->extents.empty()) return {};
    const Stmt& range = *std::ranges::find_if(stage.body, [&](const Stmt& stmt) { return has_lanes(stmt, lane_axes); });
    const auto is_costly = [](const Stmt& stmt) { return !is_range(stmt) && cost_of(only(stmt)) > costliest_term; };
    if (!is_known(axes_of(range), changed_variables(Block{stage})) || contains_stmt(stage.body, is_costly)) return {};
    if (lane_axes.size() == 1) return index(most_batched);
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
    VarSet own = declared_variables(points.body);
    Renaming arrays;
    Block each_batch, each_pass, each_row{Declare{rows.index, first + place}};
    const Expr count = declare(each_batch, "count", minimum(rows.end - first, plan.batch));
    const auto array_of = [&](const Var& variable) {
        const auto [kept, is_new] = arrays.try_emplace(variable);
        if (!is_new) return kept->second;
        kept->second = local(variable->name + "_batch", variable->type, {most_batched});
        each_batch.emplace_back(Declare{.variable = kept->second, .zeroed = false});
        const auto declares = [&](const Block& other) { return declared_variables(other).contains(variable); };
        std::ranges::find_if(passes, declares)->emplace_back(Store{load(kept->second, {load(place)}), load(variable)});
        return kept->second;
    };
    for (int64_t k = 0; k < std::ssize(passes); k++) {
        Block& statements = passes[k];
        Block copies;
        Renaming renaming;
        for (const Var& variable : free_variables(statements)) {
            if (!own.contains(variable)) continue;
            const Var array = array_of(variable);
            const Expr kept =
                unfolded.contains(variable) ? folded_total(array, load(place), lanes()) : load(array, {load(place)});
            renaming[variable] = declare(copies, variable->name, kept)->variable;
        }
        // The later passes take what this one changes from its copy.
        for (const Var& variable : written_variables(statements)) {
            if (!renaming.contains(variable)) continue;
            own.insert(renaming.at(variable));
            for (Block& later : std::span(passes).subspan(k + 1)) rename(later, {{variable, renaming.at(variable)}});
        }
        rename(statements, renaming);
        statements.insert(statements.begin(), copies.begin(), copies.end());
        const Reduction* last = statements.empty() ? nullptr : folded_later(statements.back(), plan.lane_axes);
        if (!last) continue;
        const Reduction totals = *last;
        for (const Accumulator& accumulator : totals.accumulators) {
            unfolded.insert(accumulator.total);
            array_of(accumulator.total);
        }
        each_pass.emplace_back(If{equal(pass, k + 1), fold_points(totals, arrays, count, load(setting.lane), lanes())});
    }
    for (int64_t k = 0; k < std::ssize(passes); k++) each_row.emplace_back(If{equal(pass, k), std::move(passes[k])});
    each_pass.emplace_back(For{{place, index(0), count}, std::move(each_row)});
    each_batch.emplace_back(
        For{.axis = {pass, index(0), index(std::ssize(passes))}, .body = std::move(each_pass), .unroll = true});
    points.axes.pop_back();
    points.body = {For{{first, rows.begin, rows.end}, std::move(each_batch), plan.batch}};
    task.emplace_back(std::move(points));
}

} // namespace kgenc::cpu
