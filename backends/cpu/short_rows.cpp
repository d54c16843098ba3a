#include "backends/cpu/short_rows.hpp"

#include "backends/cpu/keep_terms.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The first element of the row that every access to the buffer stays in, where the stage's own axes pick that row.
Expr only_row(const Var& buffer, const Foreach& stage) {
    const size_t rank = buffer->dimensions.size();
    if (!has_plain_rows(*buffer) || constant_value(buffer->dimensions.back())) return {};
    Expr first;
    const bool strays = contains_expr(stage.body, [&](const Expr& access) {
        if (access->variable != buffer) return false;
        if (access->op != Op::Load || access->access.unproved != 0) return true;
        std::vector<Expr> indices(buffer->rank(), index(0));
        std::copy_n(access->operands.begin(), rank - 1, indices.begin());
        if (!first) first = load(buffer, indices);
        return !same(first, load(buffer, indices));
    });
    const auto is_unit = [&](size_t k) {
        return k + 2 < rank && is_constant(buffer->dimensions[k], 1) && is_constant(first->operands[k], 0);
    };
    for (size_t k = 0; !strays && k + 1 < rank; k++)
        if (!is_unit(k) && std::ranges::none_of(stage.axes, [&](const Axis& axis) {
                return axis.index == scalar_of(first->operands[k]) && runs_to(axis, buffer->dimensions[k]);
            }))
            return {};
    // On a diagonal, neighbouring points' rows do not follow one another.
    for (size_t k = 0; !strays && k + 2 < rank; k++)
        if (same(first->operands[k], first->operands[rank - 2])) return {};
    return strays ? Expr() : first;
}

Var axis_across(const Expr& row) { return scalar_of(row->operands[row->variable->dimensions.size() - 2]); }

const Expr& column_of(const Expr& access) { return access->operands[access->variable->dimensions.size() - 1]; }

/// Whether the first use of a buffer is a loop that stores to all of the row, and reads none of it.
bool is_overwritten(const Var& buffer, const Block& body) {
    const auto first =
        std::ranges::find_if(body, [&](const Stmt& stmt) { return free_variables(only(stmt)).contains(buffer); });
    const std::span<const Axis> axes = axes_of(*first);
    if (!buffer->extents.empty() || axes.size() != 1 || !runs_to(axes[0], buffer->dimensions.back()) ||
        read_variables(only(*first)).contains(buffer))
        return false;
    return std::ranges::any_of(blocks_of(*first), [&](const Block* turn) {
        return !jumps_out(*turn) && std::ranges::any_of(*turn, [&](const Stmt& stmt) {
            const auto* store = stmt.as<Store>();
            return store && store->target->variable == buffer &&
                   scalar_of(store->target->indices().back()) == axes[0].index;
        });
    });
}

/// Makes the open loops serial, with bounds that show how short they are.
void shorten_loops(Block& body, int64_t longest) {
    constexpr int64_t costliest_unrolled = 4;
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        if (trip_count(axes_of(stmt))) return out.push_back(std::move(stmt));
        const Axis axis = axes_of(stmt)[0], all{axis.index, axis.begin, index(longest)};
        auto* reduction = stmt.as<Reduction>();
        Block& turn = reduction ? reduction->body : *blocks_of(stmt)[0];
        // Cheap turns are unrolled, so that the rows stay in registers.
        const bool unrolls = cost_of(turn) <= costliest_unrolled;
        const Axis turns = unrolls ? all : Axis{axis.index, axis.begin, minimum(axis.end, all.end)};
        const auto guarded = [&](Block point) {
            return unrolls ? Block{If{less(axis.index, axis.end), std::move(point)}} : point;
        };
        if (!reduction) return out.push_back(For{.axis = turns, .body = guarded(std::move(turn)), .unroll = unrolls});
        // So few terms need no compensation.
        reduction->axes = {all};
        append(out, accumulate(*reduction, {turns, index(1), 1, guarded}));
    });
}

/// The stage with the axes that run along the rows as loops of its body.
Foreach with_rows_inside(Foreach stage, const VarSet& buffers) {
    std::vector<Axis> inner;
    std::erase_if(stage.axes, [&](const Axis& axis) {
        const bool is_along = contains_expr(stage.body, [&](const Expr& access) {
            return buffers.contains(access->variable) && mentions(column_of(access), {axis.index});
        });
        if (is_along) inner.push_back(axis);
        return is_along;
    });
    stage.body = loop_over(inner, std::move(stage.body));
    return stage;
}

/// Whether all that is open is as short as the rows, and nothing else would need a gather.
bool suits_lanes(const Foreach& stage, const Var& lane, const VarSet& buffers, const Expr& length) {
    LaneSteps steps(lane, stage.body);
    const auto is_long = [&](const Stmt& stmt) {
        const std::span<const Axis> axes = axes_of(stmt);
        return stmt.is<While>() || (!trip_count(axes) && (axes.size() > 1 || !runs_to(axes[0], length)));
    };
    const auto gathers = [&](const Expr& access) {
        if (buffers.contains(access->variable))
            return std::any_of(&column_of(access), access->operands.data() + access->variable->rank(),
                               [&](const Expr& at) { return steps.divergence.varies(at); });
        return steps.is_gather(access);
    };
    return !contains_stmt(stage.body, is_long) && !contains_expr(stage.body, gathers);
}

std::optional<AcrossRows> across_rows(const Foreach& whole, std::span<const Expr> rows, const VarSet& changing) {
    constexpr int64_t longest_mapped_row = 8, least_points = 16, costliest_point = 64 * 200;
    const Var lane = axis_across(rows[0]);
    const Expr length = rows[0]->variable->dimensions.back();
    VarSet buffers;
    int64_t longest = longest_kept_row;
    for (const Expr& row : rows) {
        buffers.insert(row->variable);
        longest = std::min(longest, longest_kept_row / row->variable->elements());
    }
    Foreach stage = with_rows_inside(whole, buffers);
    const VarSet axes = indices_of(stage.axes);
    const auto points = std::ranges::find(stage.axes, lane, &Axis::index);
    if (points == stage.axes.end() || same(points->end, length) || cost_of(stage.body) > costliest_point ||
        !fits_the_stack(stage.body) || !suits_lanes(stage, lane, buffers, length))
        return {};

    keep_terms(stage.body, changing);
    const VarSet written = written_variables(stage.body);
    Plan plan = plan_along(stage, lane);
    for (const Expr& row : rows) {
        const bool stores = written.contains(row->variable);
        const VarSet used = variables_of(row);
        // A row that is written must be one point's alone.
        if (intersect(used, declared_variables(stage.body)) ||
            (stores && !std::ranges::includes(used, axes, std::less<>())))
            return {};
        plan.kept_rows.push_back({row, !stores || !is_overwritten(row->variable, stage.body), stores});
    }
    shorten_loops(stage.body, longest);
    // A plain map fills half a vector well enough.
    const bool is_map = whole.axes.size() > stage.axes.size() && !is_transpose(whole);
    if (is_map) longest = std::min(longest, longest_mapped_row);
    const Expr condition = both(both(less(0, length), at_most(length, longest)), at_least(points->end, least_points));
    return AcrossRows{stage, std::move(plan), condition, fmt::format("{} is at most {}", to_text(length), longest)};
}

} // namespace

bool has_plain_rows(const Variable& buffer) {
    return buffer.layout == Layout::Aos && buffer.elements() <= longest_kept_row / 4 && buffer.dimensions.size() >= 2 &&
           buffer.type != Type::Bool;
}

std::vector<AcrossRows> with_short_rows(const Foreach& stage, const VarSet& changing) {
    constexpr size_t most_rows = 6, most_sizes = 2;
    std::vector<AcrossRows> found;
    if (!reduce_buffers(stage.body).empty()) return found;
    std::vector<Expr> rest;
    for (const Var& buffer : buffers_among(free_variables(stage.body)))
        if (const Expr row = only_row(buffer, stage)) rest.push_back(row);
    while (!rest.empty() && found.size() < most_sizes) {
        const Expr first = rest[0];
        const auto others = std::stable_partition(rest.begin(), rest.end(), [&](const Expr& row) {
            return axis_across(row) == axis_across(first) &&
                   same(row->variable->dimensions.back(), first->variable->dimensions.back());
        });
        const std::span<const Expr> rows(rest.begin(), others);
        if (auto across = rows.size() <= most_rows ? across_rows(stage, rows, changing) : std::nullopt)
            found.push_back(std::move(*across));
        rest.erase(rest.begin(), others);
    }
    return found;
}

void stage_rows(Block& body, std::span<const KeptRow> rows) {
    for (const KeptRow& row : rows) {
        const Var& buffer = row.first->variable;
        const Var array = local(buffer->name + "_row", buffer->type, {longest_kept_row});
        rewrite_exprs(body, [&](const Expr& access) {
            return access->variable == buffer ? load(array, {place_in_row(access, column_of(access))}) : access;
        });
        const Expr kept = load(array, {buffer->dimensions.back() * buffer->elements() - 1});
        if (row.loads) body.insert(body.begin(), Transfer{kept, row.first, longest_kept_row});
        body.insert(body.begin(), Declare{.variable = array, .zeroed = false});
        if (row.stores) body.emplace_back(Transfer{row.first, kept, longest_kept_row});
    }
}

} // namespace kgenc::cpu
