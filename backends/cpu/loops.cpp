#include "backends/cpu/loops.hpp"

#include "backends/cpu/interior.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/records.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

/// A run of points along the lanes' axis, in one row or a band of them.
struct LoopWriter::Row {
    Axis axis;
    Axis band;      ///< the rows that are this run's own; no index if there is no band
    Expr first_row; ///< of the rows that are done at once, which may reach back before its own
    Expr rows;
    Expr is_whole; ///< whether there are that many
    bool may_repeat = false, is_aligned = false;

    Block for_each_row(Block body) const { return band.index ? clone({For{band, std::move(body)}}) : body; }
};

namespace {

/// A body with more nodes is written once, under a mask, and not again for whole vectors.
constexpr int64_t largest_copied_body = 1500;
/// A costlier point gains nothing from aligned stores, or from more than one running total.
constexpr int64_t costliest_aligned = 400, costliest_interleaved = 48;
constexpr int64_t interleaved_totals = 4;

int64_t nodes_in(Statements body) {
    int64_t nodes = 0;
    visit_exprs(body, [&](const Expr&) { nodes++; });
    return nodes;
}

/// `length` rounded down to a multiple of a power of two.
Expr whole_multiples(const Expr& length, const Expr& unit) { return length - exact(Op::BitAnd, length, unit - 1); }

Axis with_named_bounds(const Axis& axis, Block& block) {
    const Expr begin = named(block, axis.index->name + "_begin", axis.begin);
    return {axis.index, begin, named(block, axis.index->name + "_end", maximum(axis.end, begin))};
}

/// Runs `action` on one range and then the other, from one copy of its code.
Stmt on_both_sides(const Axis& first, const Axis& second, Callback<Block(const Axis&)> action) {
    const Var side = local("side", Type::I64);
    Block body;
    const Expr begin = declare(body, "from", select(equal(side, 0), first.begin, second.begin));
    const Expr end = declare(body, "to", select(equal(side, 0), first.end, second.end));
    append(body, action({first.index, begin, end}));
    return For{{side, index(0), index(2)}, std::move(body)};
}

} // namespace

Expr LoopWriter::lanes() const { return load(setting.count); }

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
    Block point{Declare{axis.index, origin + setting.lane}}, rest = body, out;
    stage_records(rest, whole, changing);
    append(point, std::move(rest));
    rewrite_stmts(point, [&](Stmt stmt, Block& block) {
        if (auto* store = stmt.as<Store>(); store && store->combine != Combine::None)
            store->value = each_lane(store->value, setting);
        block.push_back(std::move(stmt));
    });
    Renaming renaming{{axis.index, bounded_index(whole)}};
    point = clone(std::move(point), renaming);
    append_if(out, end ? less(setting.lane, minimum(end - origin, lanes())) : boolean(true), std::move(point));
    return out;
}

/// Whether vectors should start at multiples of their length, as those of an `aosoa` buffer must.
bool LoopWriter::keeps_blocks(const Axis& axis, Statements body) {
    const auto whole = ranges.find(axis.index);
    if (!is_constant(whole == ranges.end() ? axis.begin : whole->second.begin, 0)) return false;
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

/// The points to do first, so that the rest of the row stores whole aligned vectors.
Expr LoopWriter::lead_in(const Row& row, const Block& body) const {
    constexpr int64_t least_vectors = 8;
    if (row.is_aligned || cost_of(body) > costliest_aligned) return index(0);
    VarSet own = changed_variables(body);
    Substitution start{{row.axis.index, row.axis.begin}};
    if (row.band.index) start[row.band.index] = row.first_row;
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<For>();
        if (!loop || !constant_value(loop->axis.begin)) return;
        start[loop->axis.index] = loop->axis.begin;
        own.erase(loop->axis.index);
    });
    LaneSteps steps(row.axis.index, body);
    Expr place;
    visit_accesses(body, [&](const Expr& access, bool written) {
        const auto is_known = [&](const Expr& at) { return is_invariant(at, own); };
        if (!place && written && is_buffer(access->variable) && access->access.unproved == 0 &&
            steps.step(access) == 1 && std::all_of(access->operands.begin(), access->operands.end(), is_known))
            place = substitute(access, start);
    });
    if (!place) return index(0);
    const Expr position = intrinsic("position", Type::I64, {unary(Op::Address, place), index(bytes_of(place->type))});
    return select(less(row.axis.end - row.axis.begin, lanes() * least_vectors), index(0),
                  exact(Op::BitAnd, 0 - position, lanes() - 1));
}

/// Reads each crossed footprint along its own rows, and turns that square round.
Block LoopWriter::transposed(const Row& row, const Expr& origin, Block body) {
    const Axis axes[] = {ranges.at(row.band.index), ranges.at(row.axis.index)};
    const Footprints footprints(axes, body);
    const Var step = local("d" + row.band.index->name, Type::I64);
    std::map<size_t, Var> squares;
    Block out;
    for (size_t k = 0; k < footprints.all().size(); k++) {
        const Footprint& footprint = footprints.all()[k];
        const Var& buffer = footprint.buffer();
        if (!is_crossed(footprint, row.band.index, row.axis.index) || changing.contains(buffer)) continue;
        const Var square = squares[k] =
            local(buffer->name + "_square", buffer->type, {widest_register / bytes_of(buffer->type)});
        const Var across = local("d" + row.axis.index->name, Type::I64);
        std::vector<Expr> indices;
        for (const Span& span : footprint.spans) {
            const Expr at = span.axis == row.axis.index ? origin + across : row.first_row + setting.lane;
            indices.push_back(at * span.scale + span.base + span.low);
        }
        out.emplace_back(Declare{.variable = square, .zeroed = false});
        out.emplace_back(For{.axis = {across, index(0), lanes()},
                             .body = {Store{load(square, {load(across)}), load(buffer, std::move(indices))}},
                             .unroll = true});
        out.push_back(transpose_lanes(square));
    }
    rewrite_exprs(body, [&](const Expr& access) {
        const auto place = is_buffer(access->variable) ? footprints.locate(access) : std::nullopt;
        return place && squares.contains(place->footprint) ? load(squares.at(place->footprint), {load(step)}) : access;
    });
    Block each{Declare{row.band.index, row.first_row + step}};
    append(each, at_lanes(row.axis, origin, {}, body));
    out.emplace_back(For{{step, index(0), lanes()}, std::move(each)});
    return out;
}

Block LoopWriter::whole_vectors(const Row& row, const Expr& origin, Block body) {
    if (!row.band.index) return at_lanes(row.axis, origin, {}, body);
    if (plan.band_rows == 0) return transposed(row, origin, std::move(body));
    const Var step = local("d" + row.band.index->name, Type::I64);
    Block each{Declare{row.band.index, row.first_row + step}};
    append(each, at_lanes(row.axis, origin, {}, body));
    return {For{.axis = {step, index(0), row.rows}, .body = std::move(each), .unroll = true}};
}

/// Whole vectors do most of a row, masked ones its ragged ends, and scalars the points that need a border rule. Where
/// points may be repeated, a whole vector that overlaps its neighbour does an end instead.
Block LoopWriter::row_loops(Row row, const Block& body) {
    Block out;
    const std::string name = row.axis.index->name;
    const Axis all = row.axis = with_named_bounds(row.axis, out);
    const Interior interior = row.is_aligned ? Interior{.body = body, .has_rows = boolean(true), .inmost = body}
                                             : find_interior(body, all.index, row.band.index, row.first_row, row.rows);
    if (interior.begin) {
        row.axis.begin = declare(out, name + "_inner_begin", minimum(maximum(all.begin, interior.begin), all.end));
        row.axis.end = declare(out, name + "_inner_end", maximum(minimum(all.end, interior.end), row.axis.begin));
    }
    const auto& [index_, begin, end] = row.axis;
    const auto new_origin = [&] {
        Var origin = local(name + "0", Type::I64);
        if (row.is_aligned) setting.aligned.insert(origin);
        return origin;
    };
    const auto masked = [&](const Axis& range) {
        const Var origin = new_origin();
        return Block{
            For{{origin, range.begin, range.end}, at_lanes(all, load(origin), range.end, interior.body), lanes()}};
    };
    const Expr is_whole = both(row.is_whole, interior.has_rows);
    const Var origin = new_origin();
    if (nodes_in(body) > largest_copied_body) {
        append(out, row.for_each_row(masked(row.axis)));
    } else if (row.may_repeat) {
        Block vectors, each;
        const Expr lead = named(vectors, "lead", lead_in(row, interior.inmost));
        const Var next = local(name + "_next", Type::I64);
        each.emplace_back(
            Declare{origin, minimum(is_constant(lead, 0) ? load(next) : maximum(next, begin), end - lanes())});
        append(each, whole_vectors(row, load(origin), interior.inmost));
        vectors.emplace_back(
            For{{next, select(less(0, lead), begin + lead - lanes(), begin), end}, std::move(each), lanes()});
        append_if(out, both(is_whole, at_least(end - begin, lanes())), std::move(vectors),
                  row.for_each_row(masked(row.axis)));
    } else {
        const Expr first = named(out, name + "_first", begin + lead_in(row, interior.inmost));
        const Expr last =
            declare(out, name + "_last", select(is_whole, first + whole_multiples(end - first, lanes()), first));
        out.emplace_back(For{{origin, first, last}, whole_vectors(row, load(origin), interior.inmost), lanes()});
        const Axis head{all.index, begin, first}, tail{all.index, last, end};
        append(out, row.for_each_row(same(begin, first) ? masked(tail) : Block{on_both_sides(head, tail, masked)}));
    }
    if (interior.begin)
        append(out, row.for_each_row({on_both_sides({all.index, all.begin, begin}, {all.index, end, all.end},
                                                    [&](const Axis& range) {
                                                        return clone({For{range, body}});
                                                    })}));
    return out;
}

Block LoopWriter::points(Foreach loop, size_t lane) {
    Row row{.axis = loop.axes[lane], .first_row = index(0), .rows = index(1), .is_whole = boolean(true)};
    for (const Axis& axis : loop.axes) ranges.try_emplace(axis.index, axis);
    row.is_aligned = keeps_blocks(row.axis, loop.body);
    row.may_repeat = !row.is_aligned && is_repeatable(loop.body, changing);
    loop.axes.erase(loop.axes.begin() + static_cast<ptrdiff_t>(lane));
    const auto found = std::find_if(loop.axes.begin(), loop.axes.end(),
                                    [&](const Axis& axis) { return axis.index == plan.band_axis; });
    if (found == loop.axes.end()) return loop_over(loop.axes, row_loops(std::move(row), loop.body));

    const Axis band = *found;
    loop.axes.erase(found);
    const Var next = local(band.index->name + "_next", Type::I64);
    row.rows = plan.band_rows == 0 ? lanes() : index(plan.band_rows);
    Block each;
    row.band = {band.index, load(next), minimum(next + row.rows, band.end)};
    row.first_row =
        row.may_repeat ? declare(each, band.index->name + "0", minimum(next, band.end - row.rows)) : load(next);
    row.is_whole = row.may_repeat ? at_least(row.first_row, band.begin) : at_most(next + row.rows, band.end);
    const Expr rows = row.rows;
    append(each, row_loops(std::move(row), loop.body));
    return loop_over(loop.axes, {For{{next, band.begin, band.end}, std::move(each), rows}});
}

/// Gives each lane a total of its own, over one axis. Each run of a few vectors has its own too, so that runs overlap
/// in the processor.
Block LoopWriter::lane_totals(const Reduction& loop) {
    Block out;
    const bool is_aligned = keeps_blocks(loop.axes[0], loop.body);
    const Axis axis = with_named_bounds(loop.axes[0], out);
    const auto new_origin = [&] {
        Var origin = local(axis.index->name + "0", Type::I64);
        if (is_aligned) setting.aligned.insert(origin);
        return origin;
    };
    const auto add_terms = [&](const Reduction& totals, const Var& origin, const Expr& end) {
        Block point = totals.body;
        append(point, totals.combine);
        return at_lanes(axis, load(origin), end, point);
    };
    const int64_t vectors = cost_of(loop.body) <= costliest_interleaved ? interleaved_totals : 1;
    const Expr run = lanes() * vectors;
    const Expr last =
        declare(out, axis.index->name + "_last", axis.begin + whole_multiples(axis.end - axis.begin, run));
    const Var start = new_origin();
    Reduction runs = loop;
    if (vectors == 1) {
        append(out, accumulate(loop, {{start, axis.begin, last}, run, 1, [&](const Block& point) {
                                          return at_lanes(axis, load(start), {}, point);
                                      }}));
    } else {
        runs.axes.push_back(axis);
        runs = nest_reduction(runs, 1);
        Reduction inner = *runs.body[0].as<Reduction>();
        rename(inner.body, {{inner.axes[0].index, axis.index}});
        const Var step = local("d" + axis.index->name, Type::I64), origin = new_origin();
        Block each{Declare{origin, start + step * lanes()}};
        append(each, add_terms(inner, origin, {}));
        runs.body = inner.start;
        runs.body.emplace_back(For{.axis = {step, index(0), index(vectors)}, .body = std::move(each), .unroll = true});
        append(out, accumulate(runs, {{start, axis.begin, last}, run, 1, [](Block point) { return point; }}));
    }
    const Var origin = new_origin();
    out.emplace_back(For{{origin, last, axis.end}, add_terms(loop, origin, axis.end), lanes()});
    return out;
}

Block LoopWriter::reduction(Reduction loop, size_t lane) {
    std::rotate(loop.axes.begin() + static_cast<ptrdiff_t>(lane), loop.axes.begin() + static_cast<ptrdiff_t>(lane) + 1,
                loop.axes.end());
    const std::vector<Accumulator> results = loop.accumulators;
    Renaming own;
    for (const Accumulator& result : results)
        own[result.total] = local(result.total->name + "_lanes", result.total->type, result.total->extents);
    Block renamed{std::move(loop)}, out;
    rename(renamed, own);
    const Reduction& totals = *renamed[0].as<Reduction>();
    if (totals.axes.size() == 1) {
        out = lane_totals(totals);
    } else {
        Reduction rows = nest_reduction(totals, totals.axes.size() - 1);
        rows.body = lane_totals(*rows.body[0].as<Reduction>());
        out = {std::move(rows)};
        serialise(out);
    }

    const Var level = local("level", Type::I64);
    const Expr distance = exact(Op::ShiftLeft, index(1), level);
    Block exchange = merge_totals(totals, [&](const Expr& total) {
        return make({.op = Op::Shuffle, .type = total->type, .operands = {total, cast(Type::U32, distance)}});
    });
    out.emplace_back(For{.axis = {level, index(0), index(std::countr_zero(unsigned{widest_register}))},
                         .body = {If{less(distance, lanes()), std::move(exchange)}},
                         .unroll = true});
    for (const Accumulator& result : results) {
        const Var &total = result.total, &lanes_total = own.at(total);
        const bool is_scalar = total->extents.empty();
        out.emplace_back(Declare{total, is_scalar ? first_lane(load(lanes_total)) : Expr(), false});
        if (is_scalar) continue;
        append(out, for_each_element(total, [&](const std::vector<Expr>& at) {
                   return Block{Store{load(total, at), first_lane(load(lanes_total, at))}};
               }));
    }
    return out;
}

void LoopWriter::run(Block& task, std::span<const Axis> whole) {
    for (const Axis& axis : whole) ranges.emplace(axis.index, axis);
    values = variable_ranges(task, setting.assumed);
    rewrite_stmts(task, [&](Stmt stmt, Block& out) {
        const std::span<const Axis> axes = axes_of(stmt);
        const auto lane =
            static_cast<size_t>(std::find_if(axes.begin(), axes.end(),
                                             [&](const Axis& axis) { return plan.lane_axes.contains(axis.index); }) -
                                axes.begin());
        if (lane < axes.size() && stmt.is<Foreach>()) return append(out, points(std::move(*stmt.as<Foreach>()), lane));
        if (lane < axes.size() && stmt.is<Reduction>())
            return append(out, reduction(std::move(*stmt.as<Reduction>()), lane));
        Block serial{std::move(stmt)};
        if (!axes.empty() || serial[0].is<Foreach>()) serialise(serial);
        append(out, std::move(serial));
    });
}

} // namespace kgenc::cpu
