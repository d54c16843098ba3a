#include "backends/gap/loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/hoist.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/unroll.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

// Code shares L2 with the data and runs from a small cache, so only what is cheap is written out more than once.
constexpr int64_t costliest_flattened = 256, longest_flattened = 16, costliest_doubled = 2048;
constexpr int64_t longest_step = 16, costliest_step = 256;
/// Columns whose broadcast values are held in registers together.
constexpr int64_t held_columns = 8;
constexpr int64_t window_step = 4, costliest_window = 128;

bool is_cheap(Statements block, const Chip& chip, int64_t costliest) {
    const bool has_large_array = std::ranges::any_of(
        declared_variables(block), [](const Var& variable) { return variable->elements() > longest_flattened; });
    return !has_large_array && cost_of(block) <= costliest && !contains_expr(block, [&](const Expr& expr) {
        const bool is_software = expr->type == Type::F64 || is_half(expr->type) || !chip.has_floats;
        return expr->op == Op::Call || expr->op == Op::Math ||
               (is_float(expr->type) && is_software && expr->op > Op::Load);
    });
}

bool is_straight(Statements block) { return !contains<For>(block) && !contains<While>(block) && !jumps_out(block); }

Block one_after_another(std::vector<Block> copies) {
    Block all;
    for (Block& copy : copies) append(all, std::move(copy));
    return all;
}

Expr bounded(Block& out, const std::string& name, const Expr& value) {
    const Var variable = count_variable(name);
    out.emplace_back(Declare{variable, value});
    return load(variable);
}

/// The cores split one axis: the outermost that divides well among them, or else the longest.
std::vector<Axis> split_among_cores(std::vector<Axis> axes, const Var& team, Block& out) {
    Expr split = number(Type::I32, std::ssize(axes) - 1);
    Expr longest = axes.back().end;
    for (size_t k = axes.size() - 1; k-- > 0; longest = maximum(longest, axes[k].end))
        split = select(either(intrinsic("splits_well", Type::Bool, {axes[k].end}), at_least(axes[k].end, longest)),
                       number(Type::I32, static_cast<int64_t>(k)), split);
    split = named(out, "split", split);
    const Expr core = declare(out, "core", cast(Type::I32, Expr({.op = Op::ThreadIndex, .type = Type::U32})));
    for (size_t k = 0; k < axes.size(); k++) {
        Axis& axis = axes[k];
        const Expr is_split = equal(split, static_cast<int64_t>(k));
        const auto edge = [&](const Expr& whose) {
            return cast(Type::I64, intrinsic(k + 1 == axes.size() ? "share_of_row" : "share", Type::I32,
                                             {axis.end, whose, load(team)}));
        };
        axis.begin = bounded(out, axis.index->name + "_begin", select(is_split, edge(core), index(0)));
        axis.end = bounded(out, axis.index->name + "_end", select(is_split, edge(core + 1), axis.end));
    }
    return axes;
}

Expr has_points(std::span<const Axis> axes) {
    Expr all = boolean(true);
    for (const Axis& axis : axes) all = both(all, less(axis.begin, axis.end));
    return all;
}

/// Whether the point reads something that changes along a row but not from row to row.
bool broadcasts_rows(Statements point, const Var& row, const Var& column) {
    VarSet changing = changed_variables(point);
    changing.insert(row);
    return contains_expr(point, [&](const Expr& expr) {
        return is_buffer(expr->variable) && mentions(expr, {column}) && !mentions(expr, changing);
    });
}

/// Goes down a few columns at a time, so that what they broadcast can be hoisted.
Block down_columns(const Axis& rows, const Axis& columns, const Block& point) {
    Block loops =
        in_steps({columns, point}, held_columns, [](const For& step) { return one_after_another(turns_of(step)); });
    for (Stmt& stmt : loops)
        if (auto* loop = stmt.as<For>()) loop->body = clone({For{rows, std::move(loop->body)}});
    return loops;
}

/// The axes have points.
Block nest_of(std::span<const Axis> axes, Block point, const VarSet& unstable, const Chip& chip) {
    if (is_cheap(point, chip, costliest_flattened)) unroll_short_loops(point, longest_flattened);
    simplify(point);
    remove_dead_code(point);
    VarSet indices = indices_of(axes);
    const size_t count = axes.size();
    if (count > 1 && is_straight(point) && is_cheap(point, chip, costliest_step / held_columns) &&
        broadcasts_rows(point, axes[count - 2].index, axes[count - 1].index)) {
        point = down_columns(axes[count - 2], axes[count - 1], point);
        visit_stmts(point, [&](const Stmt& stmt) { indices.merge(indices_of(axes_of(stmt))); });
        axes = axes.first(count - 2);
    }
    Block nest = loop_over(axes, std::move(point));
    hoist_from_points(nest, indices, unstable);
    return nest;
}

/// The points of `share` that are not in `interior`.
Block frame_of(std::vector<Axis> share, std::span<const Axis> interior, Block point) {
    const Axis row = share.back();
    const Axis& inner = interior.back();
    share.pop_back();
    Expr crosses = boolean(true);
    for (const Axis& axis : interior.first(share.size()))
        if (!same(axis.begin, share[&axis - interior.data()].begin))
            crosses = both(crosses, both(at_least(axis.index, axis.begin), less(axis.index, axis.end)));
    Block each_row;
    const Expr skipped = bounded(each_row, "skipped", select(crosses, inner.end - inner.begin, index(0)));
    const Var turn = local("turn", Type::I64);
    point.insert(point.begin(), Declare{row.index, select(less(turn, inner.begin), load(turn), turn + skipped)});
    each_row.emplace_back(For{{turn, row.begin, row.end - skipped}, std::move(point)});
    return clone(loop_over(share, std::move(each_row)));
}

Block points_of(const Stage& stage, const TileView& view, const std::vector<Axis>& share, const VarSet& unstable,
                const Chip& chip) {
    Block out;
    std::vector<Axis> interior = share;
    for (size_t k = 0; k < share.size() && cost_of(stage.point) <= costliest_doubled; k++) {
        const auto [from, to] = view.interior_along(k);
        if (!from) continue;
        Axis& axis = interior[k];
        axis.begin = bounded(out, axis.index->name + "_inner", minimum(maximum(from, axis.begin), axis.end));
        axis.end = bounded(out, axis.index->name + "_inner_end", maximum(minimum(to, axis.end), axis.begin));
    }
    if (out.empty()) return nest_of(share, view.enter(stage.point), unstable, chip);
    append_if(out, has_points(interior), nest_of(interior, view.enter(stage.point, true), unstable, chip));
    append(out, frame_of(share, interior, view.enter(stage.point)));
    return out;
}

/// With the stores last, the target's compiler can share the reads of neighbouring windows.
Block stores_last(For reads) {
    Store& last = *reads.body.back().as<Store>();
    const Var results = local("results", last.value->type, {window_step});
    const Expr result = load(results, {load(reads.axis.index)});
    const For stores{.axis = reads.axis, .body = {Store{last.target, result}}, .unroll = true};
    last.target = result;
    return {Declare{.variable = results, .zeroed = false}, std::move(reads), clone({stores})[0]};
}

bool is_window(Statements body, const VarSet& unstable) {
    const auto* last = body.empty() ? nullptr : body.back().as<Store>();
    if (!last || !is_buffer(last->target->variable) || last->combine != Combine::None ||
        mentions(last->target, declared_variables(body)) || intersect(read_variables(body), unstable) ||
        intersect(written_variables(body.first(body.size() - 1)), unstable) ||
        !std::ranges::includes(declared_variables(body), written_variables(body.first(body.size() - 1)), std::less<>()))
        return false;
    std::map<Var, int> reads;
    return contains_expr(body,
                         [&](const Expr& expr) { return is_buffer(expr->variable) && ++reads[expr->variable] > 2; });
}

} // namespace

Block share_of_tile(const Stage& stage, const TileView& view, const Var& team, const VarSet& unstable,
                    const Chip& chip) {
    if (stage.axes.empty())
        return {If{equal(Expr({.op = Op::ThreadIndex, .type = Type::U32}), 0), view.enter(stage.point)}};
    Block out, work = view.enter(stage.before);
    const std::vector<Axis> share = split_among_cores(view.axes, team, out);
    if (stage.reduction) {
        Reduction reduction = *stage.reduction;
        reduction.axes = share;
        reduction.body = view.enter(stage.point);
        reduction.start = view.enter(reduction.start);
        reduction.combine = view.enter(reduction.combine);
        work.emplace_back(std::move(reduction));
        serialise(work);
    } else {
        append(work, points_of(stage, view, share, unstable, chip));
    }
    append(work, view.enter(stage.after));
    append_if(out, has_points(share), std::move(work));
    return out;
}

bool runs_along_row(const For& loop) {
    const VarSet changing = written_variables(loop.body);
    const auto is_small = [&](const Expr& bound, int64_t least) {
        return is_invariant(bound, changing) && Ranges().of(bound).within({least, largest_count});
    };
    return !loop.step && is_small(loop.axis.begin, 0) && is_small(loop.axis.end, -largest_count) &&
           contains_expr(loop.body, [&](const Expr& expr) {
               if (!is_buffer(expr->variable) || expr->variable->dimensions.empty()) return false;
               return std::ranges::any_of(expr->indices().subspan(expr->variable->dimensions.size() - 1),
                                          [&](const Expr& at) { return mentions(at, {loop.axis.index}); });
           });
}

void leave_rolled(Block& block) {
    for (Stmt& stmt : block) {
        if (auto* loop = stmt.as<For>()) loop->unroll = false;
        for (Block* inner : blocks_of(stmt)) leave_rolled(*inner);
    }
}

void unroll_rows(Block& block, const VarSet& unstable, const Chip& chip) {
    leave_rolled(block);
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        const auto* loop = stmt.as<For>();
        const bool is_row = loop && runs_along_row(*loop) && is_straight(loop->body) && !can_fault(loop->body) &&
                            trip_count(axes_of(stmt)).value_or(largest_count) > longest_step;
        if (is_row && is_window(loop->body, unstable) && is_cheap(loop->body, chip, costliest_window))
            return append(out, in_steps(*loop, window_step, [](For step) { return stores_last(std::move(step)); }));
        for (int64_t step = longest_step; is_row && step >= 4; step /= 2)
            if (is_cheap(loop->body, chip, costliest_step / step))
                return append(out, in_steps(*loop, step, [](For step) { return Block{std::move(step)}; }));
        out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::gap
