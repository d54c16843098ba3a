#include "backends/cpu/loops.hpp"

#include "backends/cpu/channels.hpp"
#include "backends/cpu/early_reads.hpp"
#include "backends/cpu/free_reads.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/records.hpp"
#include "backends/cpu/walks.hpp"
#include "backends/cpu/window_reads.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

bool picks_few_rows(const For& loop) {
    constexpr int64_t most_rows = 4;
    return trip_count({&loop.axis, 1}).value_or(largest_size) <= most_rows &&
           contains_expr(loop.body, [&](const Expr& access) {
               return is_buffer(access->variable) && mentions(access, {loop.axis.index});
           });
}

} // namespace

Expr LoopWriter::lanes() const { return load(setting.count); }

Expr LoopWriter::whole_multiples(const Expr& length, const Expr& unit) { return exact(Op::BitAnd, length, 0 - unit); }

Axis LoopWriter::with_named_bounds(const Axis& axis, Block& block) {
    const Expr begin = named(block, axis.index->name + "_begin", axis.begin);
    return {axis.index, begin, named(block, axis.index->name + "_end", maximum(axis.end, begin))};
}

/// Runs `action` on one range and then the other, from one copy of its code.
Stmt LoopWriter::on_both_sides(const Axis& first, const Axis& second, Callback<Block(const Axis&)> action) {
    const Var side = local("side", Type::I64);
    Block body;
    const Expr begin = declare(body, "from", select(equal(side, 0), first.begin, second.begin));
    const Expr end = declare(body, "to", select(equal(side, 0), first.end, second.end));
    append(body, action({first.index, begin, end}));
    return For{{side, index(0), index(2)}, std::move(body)};
}

/// For the index of a vector's first point.
Var LoopWriter::new_origin(const Axis& axis, bool is_aligned) {
    Var origin = local(axis.index->name + "0", Type::I64);
    if (is_aligned) setting.aligned.insert(origin);
    return origin;
}

/// A copy of the index that says how far it goes, which the sum of an origin and a lane does not show.
Var LoopWriter::bounded_index(const Axis& axis) {
    Variable index = *axis.index;
    if (values.of(axis.begin).low >= 0)
        index.limit = static_cast<int64_t>(std::max<Wide>(values.of(axis.end).high - 1, 1));
    return Var(std::move(index));
}

/// A copy of the body for the points from `origin` on, and before `end` if that is given.
Block LoopWriter::at_lanes(const Axis& axis, const Expr& origin, const Expr& end, const Block& body) {
    const Axis& whole = ranges.try_emplace(axis.index, axis).first->second;
    if (auto mingled = end ? std::nullopt : mingle_channels(body, axis.index, origin, setting))
        return std::move(*mingled);
    Block point{Declare{axis.index, origin + setting.lane}}, rest = body, out;
    stage_records(rest, whole, changing);
    stage_rows(rest, plan.kept_rows);
    if (!plan.walked.empty()) stage_walks(rest, axis.index, origin, lanes());
    if (!end && !contains<Transfer>(rest)) read_once_a_point(rest, whole, changing);
    // A window's rows are worked out for rows beyond the band too.
    if (!end && plan.band_rows <= 1) unmask_free_reads(rest);
    if (!end) share_window_reads(rest, axis.index, changing);
    append(point, std::move(rest));
    rewrite_stmts(point, [&](Stmt stmt, Block& block) {
        if (auto* store = stmt.as<Store>(); store && store->combine != Combine::None)
            store->value = each_lane(store->value, setting);
        block.push_back(std::move(stmt));
    });
    Renaming renaming{{axis.index, bounded_index(whole)}};
    point = clone(std::move(point), renaming);
    if (!end) return point;
    const Expr count = declare(out, "count", maximum(minimum(end - origin, lanes()), 1));
    out.emplace_back(If{less(setting.lane, count), std::move(point)});
    return out;
}

/// Whether vectors should start at multiples of their length, as those of an `aosoa` buffer must.
bool LoopWriter::keeps_blocks(const Axis& axis, Statements body) {
    const auto whole = ranges.find(axis.index);
    if (axis.index != plan.aligned_axis && !is_constant(whole == ranges.end() ? axis.begin : whole->second.begin, 0))
        return false;
    bool keeps = false;
    LaneSteps steps(axis.index, body);
    visit_exprs(body, [&](const Expr& access) {
        if (!is_buffer(access->variable) || access->variable->layout != Layout::Aosoa || steps.step(access) != 1)
            return;
        keeps = true;
        while (access->variable->block % (widest_register / least_bytes) != 0) least_bytes *= 2;
    });
    return keeps;
}

/// The first place that the body stores whole vectors to, with the indices of `start`. Null if there is none.
Expr LoopWriter::first_store(const Axis& axis, Substitution start, const Block& body) const {
    VarSet own = changed_variables(body);
    start[axis.index] = axis.begin;
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<For>();
        if (!loop || !constant_value(loop->axis.begin)) return;
        start[loop->axis.index] = loop->axis.begin;
        own.erase(loop->axis.index);
    });
    LaneSteps steps(axis.index, body);
    Expr place;
    visit_accesses(body, [&](const Expr& access, bool written) {
        const auto is_known = [&](const Expr& at) { return is_invariant(at, own); };
        if (place || !written || !is_buffer(access->variable) || access->access.unproved != 0) return;
        std::vector<Expr> indices = access->operands;
        if (has_records(*access->variable))
            std::fill(indices.begin() + std::ssize(access->variable->dimensions), indices.end(), index(0));
        if (steps.step(access) == fields_of(*access->variable) && std::ranges::all_of(indices, is_known))
            place = substitute(load(access->variable, indices), start);
    });
    return place;
}

/// The points to do first, so that the rest store at a multiple of `unit` elements.
Expr LoopWriter::lead_in(const Expr& store, const Expr& unit) {
    const int64_t fields = fields_of(*store->variable), twos = fields & -fields, odd = fields / twos;
    const int64_t inverse = odd * (2 - odd * odd) & (widest_register - 1);
    const Expr position =
        intrinsic("position", Type::I64, {unary(Op::Address, store), index(bytes_of(store->type) * twos)});
    return exact(Op::BitAnd, (0 - position) * inverse, unit - 1);
}

/// A processor gathers the parts of only a few lines, and is many times slower for those that it must give up.
Expr LoopWriter::can_stream() const {
    constexpr int64_t most_in_rows = 2, most_in_squares = 8;
    const Expr has_few = plan.band_rows == 0 ? at_most(lanes() * plan.open_lines, most_in_squares)
                                             : boolean(plan.band_rows * plan.open_lines <= most_in_rows);
    return both(is_large, either(has_few, fills_lines()));
}

/// Streams the stores that follow if the stage is large and they suit it. Gives whether they do.
Expr LoopWriter::stream_if(const Expr& suits, Block& out) const {
    if (!setting.streams) return boolean(false);
    out.emplace_back(Store{setting.streams, both(can_stream(), suits)});
    return setting.streams;
}

/// A large stage that does not stream asks ahead for the lines that it will store to.
Expr LoopWriter::fetches_for_stores() const {
    return setting.streams ? both(is_large, negation(setting.streams)) : is_large;
}

void LoopWriter::run(Block& task, std::span<const Axis> whole) {
    for (const Axis& axis : whole) ranges.emplace(axis.index, axis);
    if (plan.band_rows > 1) order_windows(task, plan.band_axis);
    if (plan.batch) batch_points(task);
    if (!plan.walked.empty()) least_bytes = widest_register / longest_kept_row;
    values = variable_ranges(task, setting.assumed);
    if (!setting.streamed.empty()) {
        // It is assigned to, so that no pass takes it for a copy.
        setting.streams = load(local("streams", Type::Bool));
        task.insert(task.begin(), {Declare{setting.streams->variable}, Store{setting.streams, can_stream()}});
    }
    rewrite_stmts(task, [&](Stmt stmt, Block& out) {
        const std::span<const Axis> axes = axes_of(stmt);
        const auto lane =
            static_cast<size_t>(std::find_if(axes.begin(), axes.end(),
                                             [&](const Axis& axis) { return plan.lane_axes.contains(axis.index); }) -
                                axes.begin());
        if (lane < axes.size() && stmt.is<Foreach>()) return append(out, points(std::move(*stmt.as<Foreach>()), lane));
        if (lane < axes.size() && stmt.is<Reduction>())
            return append(out, reduction(std::move(*stmt.as<Reduction>()), lane));
        // A window that is written with `for` is unrolled too, so that a band's rows share its loads.
        // So is a loop over a few rows, as a processor fetches ahead for each load by the steps that it takes.
        if (auto* loop = stmt.as<For>();
            loop && !loop->step && !loop->unroll && (plan.band_rows > 1 || picks_few_rows(*loop)))
            return append(out, loop_over(axes, std::move(loop->body)));
        Block serial{std::move(stmt)};
        if (!axes.empty() || serial[0].is<Foreach>()) serialise(serial);
        append(out, std::move(serial));
    });
}

} // namespace kgenc::cpu
