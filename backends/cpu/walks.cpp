#include "backends/cpu/walks.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/last_turns.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The row that a loop goes along in one buffer.
struct Walk {
    Expr access;
    Affine column;
    bool is_backwards = false, loads = false, stores = false;

    /// In the row `across` the lanes, for a value of the loop's index.
    Expr place(const Expr& across, const Expr& at) const {
        std::vector<Expr> indices = access->operands;
        const Expr start = binary(Op::Add, column.base, index(column.constant));
        indices.end()[-2] = across;
        indices.back() = binary(is_backwards ? Op::Subtract : Op::Add, start, at);
        return load(access->variable, std::move(indices));
    }
};

bool is_long_loop(const Stmt& stmt) {
    return stmt.is<While>() || trip_count(axes_of(stmt)).value_or(largest_size) > longest_kept_row;
}

/// Null unless the access moves by one element at each turn, in the lane's own row.
std::optional<Walk> walk_of(const Expr& access, const Var& turn, const Var& lane, const IndexForms& forms) {
    const Variable& buffer = *access->variable;
    if (!has_plain_rows(buffer) || !buffer.extents.empty() || access->access.unproved != 0) return {};
    const std::span<const Expr> indices = access->indices();
    const auto column = forms.of(indices.back());
    if (!column || column->terms.size() != 1 || !column->terms.contains(turn) ||
        std::abs(column->terms.at(turn)) != 1 || scalar_of(indices.end()[-2]) != lane ||
        !std::all_of(indices.begin(), indices.end() - 2, [&](const Expr& at) { return forms.is_invariant(at); }))
        return {};
    return Walk{load(access->variable, {indices.begin(), indices.end()}), *column, column->terms.at(turn) < 0};
}

/// Empty unless the statement is a long loop whose walks, taken at every turn, are all that it would gather.
std::vector<Walk> walks_in(const Stmt& stmt, const Var& lane, const Block& point) {
    const auto* loop = stmt.as<For>();
    VarSet own = changed_variables(point);
    own.insert(lane);
    if (!loop || !is_long_loop(stmt) || loop->step || loop->axis.index->type != Type::I64 || jumps_out(loop->body) ||
        !is_known(axes_of(stmt), own) || contains_stmt(loop->body, &is_long_loop))
        return {};
    const IndexForms forms({loop->axis.index, lane}, point);
    std::vector<Walk> walks;
    const auto walk_in = [&](const Var& buffer) {
        return std::ranges::find(walks, buffer, [](const Walk& walk) { return walk.access->variable; });
    };
    for (const Expr& access : certain_accesses(loop->body))
        if (auto walk = walk_of(access, loop->axis.index, lane, forms);
            walk && walk_in(access->variable) == walks.end())
            walks.push_back(std::move(*walk));
    LaneSteps steps(lane, point);
    bool strays = false;
    visit_accesses(loop->body, [&](const Expr& access, bool) {
        const auto walk = walk_in(access->variable);
        if (walk != walks.end())
            strays |=
                access->access.unproved != 0 || !std::ranges::equal(access->operands, walk->access->operands, same);
        else if (is_buffer(access->variable))
            strays |= access->op != Op::Load || steps.is_gather(access);
    });
    const VarSet written = written_variables(loop->body);
    for (Walk& walk : walks) {
        const Var& buffer = walk.access->variable;
        const Stmt& first = *std::ranges::find_if(
            loop->body, [&](const Stmt& it) { return free_variables(only(it)).contains(buffer); });
        walk.loads = !first.is<Store>() || read_variables(only(first)).contains(buffer);
        walk.stores = written.contains(buffer);
    }
    return strays ? std::vector<Walk>{} : walks;
}

/// A processor does not follow so many rows by itself. Where they are short, the next vectors' come sooner.
Stmt fetch_walk(const Walk& walk, const Expr& origin, const Expr& lanes, const Expr& first, const Expr& length) {
    constexpr int64_t bytes_ahead = 384, longest_fetched_whole = 1024;
    const int bytes = bytes_of(walk.access->type);
    const Expr is_short = at_most(length, longest_fetched_whole / bytes);
    const Var row = local("row", Type::I64);
    Block fetches;
    for (int64_t part = 0; part < longest_kept_row; part += widest_register / bytes)
        fetches.push_back(prefetch(walk.place(origin + select(is_short, lanes * 2, index(0)) + row,
                                              first + select(is_short, index(0), index(bytes_ahead / bytes)) + part)));
    return For{.axis = {row, index(0), lanes}, .body = std::move(fetches), .unroll = true};
}

} // namespace

std::optional<AcrossRows> across_walks(const Foreach& whole) {
    constexpr int64_t least_points = 32, least_length = 24, most_walks = 6;
    const auto is_serial = [](const Stmt& stmt) { return stmt.is<For>() && is_long_loop(stmt); };
    if (whole.axes.empty() || std::ranges::none_of(whole.body, is_serial) || !reduce_buffers(whole.body).empty() ||
        !fits_the_stack(whole.body))
        return {};
    const Axis& points = whole.axes.back();
    AcrossRows across{whole, {.lane_axes = {points.index}}, at_least(length_of(points), least_points)};
    Foreach& stage = across.stage;
    carry_from_last_turns(stage.body);
    for (const Stmt& stmt : stage.body) {
        if (!contains_stmt(only(stmt), &is_long_loop)) continue;
        const std::vector<Walk> walks = walks_in(stmt, points.index, stage.body);
        if (walks.empty() || std::ssize(walks) > most_walks) return {};
        for (const Walk& walk : walks) across.plan.walked.insert(walk.access->variable);
        across.condition = both(across.condition, at_least(length_of(axes_of(stmt)[0]), least_length));
    }
    if (across.plan.walked.empty() || is_constant(across.condition, 0)) return {};
    across.reason = fmt::format("there are at least {} rows of {}", least_points, least_length);
    return across;
}

void stage_walks(Block& body, const Var& axis, const Expr& origin, const Expr& lanes) {
    const Block point = body;
    for (Stmt& stmt : body) {
        const std::vector<Walk> walks = walks_in(stmt, axis, point);
        if (walks.empty()) continue;
        For loop = *stmt.as<For>();
        const Axis all = loop.axis;
        const Var first = local(all.index->name + "0", Type::I64);
        const Var step({.name = "d" + all.index->name, .type = Type::I64, .limit = longest_kept_row - 1});
        const Var last({.name = "last", .type = Type::I64, .limit = longest_kept_row - 1});
        Block run{Declare{last, minimum(all.end - first, longest_kept_row) - 1}}, stores;
        for (const Walk& walk : walks) {
            const Var& buffer = walk.access->variable;
            const Var array = local(buffer->name + "_run", buffer->type, {longest_kept_row});
            rewrite_exprs(loop.body, [&](const Expr& access) {
                return access->variable == buffer ? load(array, {walk.is_backwards ? last - step : load(step)})
                                                  : access;
            });
            const Expr there = walk.place(load(axis), walk.is_backwards ? first + last : load(first));
            run.push_back(fetch_walk(walk, origin, lanes, load(first), length_of(all)));
            run.emplace_back(Declare{.variable = array, .zeroed = false});
            if (walk.loads) run.emplace_back(Transfer{load(array, {load(last)}), there, longest_kept_row});
            if (walk.stores) stores.emplace_back(Transfer{there, load(array, {load(last)}), longest_kept_row});
        }
        loop.body.insert(loop.body.begin(), Declare{all.index, first + step});
        run.emplace_back(For{{step, index(0), last + 1}, std::move(loop.body)});
        append(run, std::move(stores));
        stmt = For{{first, all.begin, all.end}, std::move(run), index(longest_kept_row)};
    }
}

} // namespace kgenc::cpu
