#include "codegen/passes/shared_columns.hpp"

#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

struct Column {
    Axis down;
    Expr read;
};

/// Several points read these elements, so none may write them.
std::vector<Column> columns_shared_along(const Foreach& stage, const Var& axis) {
    constexpr int64_t shortest = 3, longest = 64;
    std::vector<Column> columns;
    VarSet others = indices_of(stage.axes);
    others.erase(axis);
    for (const Stmt& stmt : stage.body) {
        if (jumps_out(only(stmt))) break;
        const std::span<const Axis> axes = axes_of(stmt);
        const int64_t length = trip_count(axes).value_or(0);
        if (axes.size() != 1 || !is_constant(axes[0].begin, 0) || length < shortest || length > longest) continue;
        const Block& turn = stmt.is<Reduction>() ? stmt.as<Reduction>()->body : *blocks_of(stmt)[0];
        const auto is_plain = [&](const Expr& at) {
            return others.contains(scalar_of(at)) || scalar_of(at) == axes[0].index;
        };
        for (const Expr& read : jumps_out(turn) ? std::vector<Expr>{} : certain_accesses(turn))
            if (read->access.unproved == 0 && read->variable->extents.empty() && mentions(read, {axes[0].index}) &&
                std::ranges::all_of(read->indices(), is_plain) && others.contains(scalar_of(read->indices().back())) &&
                std::ranges::none_of(columns, [&](const Column& each) { return same(each.read, read); }))
                columns.push_back({axes[0], read});
    }
    if (columns.empty()) return columns;
    const VarSet written = written_variables(stage.body);
    std::erase_if(columns, [&](const Column& each) { return written.contains(each.read->variable); });
    return columns;
}

} // namespace

bool shares_column(const Foreach& stage, const Var& axis) { return !columns_shared_along(stage, axis).empty(); }

void share_columns(Foreach& stage) {
    constexpr int64_t most_turns = 256;
    if (trip_count(stage.axes) || !is_known(stage.axes, indices_of(stage.axes))) return;
    const auto axis = std::ranges::find_if(stage.axes, [&](const Axis& each) {
        const int64_t turns = trip_count({&each, 1}).value_or(0);
        return turns > 1 && turns <= most_turns && shares_column(stage, each.index);
    });
    if (axis == stage.axes.end()) return;
    Block body;
    for (const auto& [down, read] : columns_shared_along(stage, axis->index)) {
        const Var column = local(read->variable->name + "_column", read->type, {*trip_count({&down, 1})});
        const Expr held = load(column, {cast(Type::I64, load(down.index))});
        body.emplace_back(Declare{.variable = column, .zeroed = false});
        append(body, clone({For{.axis = down, .body = {Store{held, read}}, .unroll = true}}));
        replace_value(stage.body, read, held);
    }
    body.emplace_back(For{*axis, std::move(stage.body)});
    stage.body = std::move(body);
    stage.axes.erase(axis);
}

} // namespace kgenc::ir
