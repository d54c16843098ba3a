// Asks ahead for what a loop will need.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Whether an index can be worked out for another point at no risk: it reads nothing that the points change.
bool is_foreseeable(const Expr& at, const VarSet& changing) {
    const auto is_risky = [](const Expr& part) {
        return part->op == Op::Call ||
               (is_buffer(part->variable) && (part->access.unproved != 0 || bytes_of(part->type) > 4));
    };
    return !mentions(at, changing) && !can_fault(at) && !contains(at, is_risky);
}

/// Whether an access's indices can be worked out for any of the `rows`. That they are in range for this one may follow
/// from a condition around it.
bool is_foreseeable(const Expr& access, const Axis& rows, const VarSet& changing) {
    const auto may_stray = [&](const Expr& part) {
        if (is_division(part->op)) return mentions(part->operands[1], {rows.index});
        if (!part->variable || part->operands.empty()) return false;
        const std::vector<Expr> shape = shape_of(*part->variable);
        for (size_t k = 0; k < part->operands.size(); k++)
            if (mentions(part->operands[k], {rows.index}) &&
                (k >= shape.size() || !is_plainly_inside(part->operands[k], shape[k], {&rows, 1})))
                return true;
        return false;
    };
    return std::ranges::all_of(
        access->indices(), [&](const Expr& at) { return is_foreseeable(at, changing) && !contains(at, may_stray); });
}

bool has_steady_indices(const Expr& access, const VarSet& changing) {
    return std::ranges::all_of(access->indices(), [&](const Expr& at) { return is_invariant(at, changing); });
}

/// Whether its length can be worked out once more, at no risk.
bool is_plain_range(const Axis& axis) {
    return !touches_buffers(axis.begin) && !touches_buffers(axis.end) && is_foreseeable(axis.begin, {}) &&
           is_foreseeable(axis.end, {});
}

/// A place ahead in a strip's `row`. Past the end it lies at the start of what comes next, `rows` further `down`.
Substitution wrap_round(const Axis& row, const Expr& ahead, const Var& down, const Expr& rows, Block& out) {
    const Expr is_past = declare(out, "is_past", at_least(ahead, row.end));
    const Expr further = declare(out, "further", select(is_past, ahead - (row.end - row.begin), ahead));
    return {{row.index, further}, {down, down + declare(out, "below", select(is_past, rows, index(0)))}};
}

/// Every field of the points of an `aosoa` buffer that lie about `bytes` after `origin`. `strip_rows` is the axis that
/// goes down a strip, if the row is one's.
Block fetch_blocks(const Footprint& footprint, const Axis& row, const Expr& origin, const Var& strip_rows,
                   int64_t bytes) {
    const Var& buffer = footprint.buffer();
    const int64_t blocks = bytes / (buffer->block * buffer->extents.back() * bytes_of(buffer->type)) + 1;
    const Expr ahead = origin + blocks * buffer->block;
    Block out;
    const Substitution place =
        strip_rows ? wrap_round(row, ahead, strip_rows, index(1), out) : Substitution{{row.index, ahead}};
    append(out, for_each_element(buffer, [&](const std::vector<Expr>& field) {
               std::vector<Expr> indices;
               for (const Span& span : std::span(footprint.spans).first(buffer->dimensions.size())) {
                   const Expr at = span.axis ? substitute(load(span.axis), place) : index(0);
                   indices.push_back(binary(Op::Add, span.base, at * span.scale + span.high));
               }
               indices.insert(indices.end(), field.begin(), field.end());
               return Block{prefetch(load(buffer, std::move(indices)))};
           }));
    return out;
}

/// What the vector of points from `origin` on reads in the rows that no earlier point has read.
Block fetch_new_rows(const Footprint& footprint, const Expr& origin, const Expr& lanes, bool soon) {
    constexpr int64_t most_lines = 16;
    const int64_t fields = fields_of(*footprint.buffer());
    const Var part = local("part", Type::I64);
    int64_t lines = std::min(fields * footprint.row()->scale, most_lines);
    std::vector<Axis> loops{{part, index(0), index(lines)}};
    std::vector<Expr> indices;
    Expr exists = boolean(true);
    for (const Span& span : footprint.spans) {
        const Expr point = span.axis == footprint.row()->axis ? origin : span.axis ? load(span.axis) : index(0);
        Expr at = span.start_at(point) + (span.reversed ? span.low : span.high);
        const int64_t rows = span.axis ? std::min(span.scale, span.length(1)) : span.length(1);
        if (&span == footprint.row()) {
            at = at + part * lanes / fields;
        } else if ((&span < footprint.row() || fields == 1) && rows > 1 && lines * rows <= most_lines) {
            lines *= rows;
            loops.insert(loops.begin(), {local("row", Type::I64), index(0), index(rows)});
            at = span.reversed ? at + loops[0].index : at - loops[0].index;
            // Short rows are unrolled to the most that there may be.
            if (&span < footprint.row() && !span.axis && !span.inside)
                exists = both(exists, less(at, footprint.buffer()->dimensions[indices.size()]));
        }
        indices.push_back(at);
    }
    Block fetch;
    append_if(fetch, exists, {prefetch(load(footprint.buffer(), std::move(indices)), soon)});
    return loop_over(loops, std::move(fetch));
}

bool picks_row(const Expr& access) {
    return std::ranges::any_of(access->indices(), [](const Expr& at) { return touches_buffers(at); });
}

/// The rows that data will pick in the body's loops a few `rows` on, as in a sum of embeddings. Only a range that all
/// the points share is known to be safe for others.
Block fetch_picked_rows(Statements body, const Axis& rows, const Var& axis, const Expr& origin, VarSet unknown) {
    constexpr int64_t rows_ahead = 2, most_turns = 256;
    const Substitution ahead{{axis, origin}, {rows.index, minimum(rows.index + rows_ahead, rows.end - 1)}};
    Block out;
    for (const Stmt& stmt : body) {
        const auto* loop = stmt.as<For>();
        if (!loop || loop->axis.index->type != Type::I64 || jumps_out(loop->body) || !is_plain_range(loop->axis) ||
            !is_known({&loop->axis, 1}, unknown) || !is_known({&loop->axis, 1}, {axis, rows.index}) ||
            (loop->step && !constant_value(loop->step)))
            continue;
        unknown.erase(loop->axis.index);
        Block each = fetch_picked_rows(loop->body, rows, axis, origin, unknown);
        LaneSteps steps(axis, loop->body);
        for (const Expr& access : certain_accesses(loop->body))
            if (picks_row(access) && mentions(access, {rows.index}) && steps.step(access) == 1 &&
                is_foreseeable(access, rows, unknown))
                each.push_back(prefetch(substitute(load(access->variable, access->operands), ahead)));
        if (each.empty()) continue;
        append_if(out, at_most(loop->axis.end - loop->axis.begin, most_turns),
                  clone({For{loop->axis, std::move(each), loop->step}}));
    }
    return out;
}

} // namespace

/// From the rows of a band to those that come soon after.
Substitution LoopWriter::rows_ahead() const {
    constexpr int64_t rows_in_plane = 2;
    if (plan.bands_planes()) return {{plan.row_axis, plan.row_axis + rows_in_plane}};
    return plan.band_axis ? Substitution{{plan.band_axis, plan.band_axis + plan.band_rows}} : Substitution{};
}

/// Along the rows that vectors further on will read.
Block LoopWriter::fetch_ahead(const Axis& axis, const Expr& origin, const Block& body, bool is_total) const {
    constexpr int64_t long_row = 2048, near_bytes = 2048, far_bytes = 32768;
    Block out;
    const Axis& whole = ranges.contains(axis.index) ? ranges.at(axis.index) : axis;
    const Expr shares_store = plan.last_store ? both(less(long_row, whole.end),
                                                     at_most(whole.end, far_bytes / bytes_of(plan.last_store->type)))
                                              : Expr();
    if (axis.index == plan.first_axis) {
        const Expr second_half = exact(Op::ShiftRight, whole.end + origin, 1);
        append_if(out, both(shares_store, unequal(exact(Op::BitAnd, origin, lanes()), 0)),
                  {prefetch(substitute(plan.last_store, {{plan.last_axis, second_half}}))});
    }
    if (axis.index != plan.fetching_axis && axis.index != plan.last_axis) return out;
    std::vector<Axis> axes{whole};
    for (const Var& used : free_variables(body))
        if (used != axis.index && ranges.contains(used)) axes.push_back(ranges.at(used));
    const bool is_lone = plan.lane_axes.size() == 1;
    const Footprints footprints(axes, body, Reversed::Held);
    const auto is_window = [](const Footprint& footprint) {
        return std::ranges::any_of(footprint.spans, [&](const Span& span) {
            return &span < footprint.row() ? span.low != span.high : &span == footprint.row() && !span.inside;
        });
    };
    // The processor follows a lone loop along plain rows by itself, but not masked loads: at a window's edges or a
    // short row's end, or those that a C compiler makes of a choice.
    const bool is_steady =
        is_lone && !plan.band_axis && !has_choices(body) && std::ranges::none_of(footprints.all(), is_window);
    VarSet windows;
    for (const Footprint& footprint : footprints.all()) {
        const Span* const row = footprint.row();
        // A window over channels that the launch counts has a footprint for each pixel, all in the same lines.
        if (plan.band_axis && is_window(footprint) && !windows.insert(footprint.buffer()).second) continue;
        if (!row || row->axis != axis.index || row->reversed || !plan.fetched.contains(footprint.buffer()) ||
            axis.index != (footprint.written ? plan.last_axis : plan.fetching_axis))
            continue;
        const int64_t fields = fields_of(*footprint.buffer());
        if (has_blocked_fields(*footprint.buffer())) {
            // With narrower vectors there are fewer registers too, and the addresses cost more than they gain.
            const Var strip_rows = plan.strip_axis == axis.index ? plan.row_axis : Var();
            append_if(out, fills_lines(), fetch_blocks(footprint, axis, origin, strip_rows, 2 * near_bytes));
            continue;
        }
        const bool is_plain = fields == 1 && is_steady;
        if (is_plain && axes.size() == 1) continue;
        const int64_t bytes = bytes_of(footprint.buffer()->type) * fields * row->scale;
        Expr distance = index(near_bytes * (is_total ? 2 : 1) / bytes);
        if (!is_lone) {
            distance = minimum((whole.end - whole.begin) * (plan.batch ? plan.batch : index(1)), far_bytes / bytes);
            if (plan.rows_a_point)
                distance = minimum(distance * minimum(plan.rows_a_point, far_bytes), far_bytes / bytes);
        }
        const bool is_shared = plan.last_store && footprint.buffer() == plan.last_store->variable;
        const Expr from = is_shared && axis.index == plan.last_axis
                              ? exact(Op::ShiftRight, origin, cast(Type::I64, shares_store))
                              : origin;
        Block fetches = fetch_new_rows(footprint, from + distance, lanes(), is_lone && !plan.band_axis);
        substitute(fetches, rows_ahead());
        append_if(out, is_plain ? less(whole.end - whole.begin, long_row) : boolean(true), std::move(fetches));
    }
    append(out, fetch_next_rows(axis.index, origin, body));
    return out;
}

/// A row that is read backwards, that data picks, or that is not the next in its buffer does not follow on from the
/// last one. Nor does a strip of rows.
Block LoopWriter::fetch_next_rows(const Var& axis, const Expr& origin, const Block& body) const {
    constexpr int64_t short_row = 512, short_rows_ahead = 16, long_rows_ahead = 4;
    if (!plan.row_axis || plan.band_axis || axis != plan.fetching_axis) return {};
    const Axis& rows = ranges.at(plan.row_axis);
    VarSet unknown = changed_variables(body);
    unknown.insert(changing.begin(), changing.end());
    LaneSteps steps(axis, body), down(rows.index, body);
    const Axis& whole = ranges.at(axis);
    const Expr picked_ahead =
        select(less(whole.end - whole.begin, short_row), index(short_rows_ahead), index(long_rows_ahead));
    Block out;
    append_if(out, is_large, fetch_picked_rows(body, rows, axis, origin, unknown));
    for (const Expr& access : certain_accesses(body)) {
        if (!mentions(access, {rows.index})) continue;
        const std::span<const Expr> indices = access->indices();
        const bool is_picked = picks_row(access);
        const bool has_strips =
            plan.strip_axis == rows.index && plan.strip_points == 0 && plan.fetched.contains(access->variable);
        Var plane = has_strips && indices.size() > 2 && !is_picked ? scalar_of(indices.end()[-3]) : Var();
        if (!ranges.contains(plane)) plane = {};
        const size_t rank = access->variable->dimensions.size();
        const int64_t slope = rank > 1 ? down.slope(indices[rank - 2]).value_or(1) : 1;
        const bool skips = (slope < 0 || slope > 1) && plan.fetched.contains(access->variable);
        const auto step = steps.step(access);
        const bool is_wanted = is_picked || plane ? step == 1 : step == -1 || (step == 1 && skips);
        if (!is_wanted || !is_foreseeable(access, rows, unknown)) continue;
        const Expr row = minimum(rows.index + (is_picked ? picked_ahead : index(1)), rows.end - 1);
        const Expr place = load(access->variable, {indices.begin(), indices.end()});
        out.push_back(plane ? prefetch(substitute(place, {{axis, origin}, {plane, plane + 1}}), true)
                            : prefetch(substitute(place, {{axis, origin}, {rows.index, row}})));
    }
    return out;
}

/// Along each row that an open loop of the body goes down, and near the rows' end along those that come next.
void LoopWriter::fetch_in_loops(const Var& axis, const Expr& origin, Block& body, bool is_masked) const {
    constexpr int64_t bytes_ahead = 1024, small_shift = 256, costliest_unrolled = 24;
    if (axis != plan.fetching_axis) return;
    const Axis& row = ranges.at(axis);
    LaneSteps steps(axis, body);
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        auto* loop = stmt.as<For>();
        if (!loop || trip_count(axes_of(stmt)) || steps.divergence.diverges(stmt))
            return out.push_back(std::move(stmt));
        const Axis& down = loop->axis;
        VarSet unknown = changed_variables(loop->body), done;
        Block fetches;
        visit_exprs(loop->body, [&](const Expr& access) {
            const Var& buffer = access->variable;
            if (!plan.fetched.contains(buffer) || access->op != Op::Load || slides_along_row(access, down.index))
                return;
            const size_t rank = buffer->dimensions.size();
            const int64_t fields = fields_of(*buffer);
            std::vector<Expr> indices(buffer->rank(), index(0));
            std::copy_n(access->operands.begin(), rank, indices.begin());
            // A small shift that data decides makes no odds so far ahead.
            if (rank > 1 && touches_buffers(indices[rank - 1]) && mentions(indices[rank - 1], {axis}) &&
                Ranges().of(substitute(indices[rank - 1], {{axis, index(0)}})).within({-small_shift, small_shift}))
                indices[rank - 1] = load(axis);
            const Expr place = load(buffer, indices), start = substitute(place, {{axis, origin}});
            if (steps.step(access) != fields || !mentions(start, {down.index}) || steps.divergence.varies(start) ||
                !has_steady_indices(start, unknown) || !done.insert(buffer).second)
                return;
            const Expr further = origin + bytes_ahead / (bytes_of(buffer->type) * fields);
            Substitution ahead{{axis, further}};
            if (down.index->type == Type::I64 && is_plain_range(down) &&
                (plan.is_swept || (rank > 1 && mentions(indices[rank - 2], {down.index}))))
                ahead = wrap_round(row, further, down.index, binary(Op::Subtract, down.end, down.begin), out);
            const Var part = local("part", Type::I64);
            ahead[axis] = ahead[axis] + part * lanes() / fields;
            append(fetches, loop_over({{{part, index(0), index(fields)}}}, {prefetch(substitute(place, ahead), true)}));
        });
        // A load that goes from row to row leads the processor to fetch rows that are not wanted yet.
        loop->unroll_partly = !fetches.empty() && !is_masked && cost_of(loop->body) <= costliest_unrolled;
        loop->body.insert(loop->body.begin(), fetches.begin(), fetches.end());
        out.push_back(std::move(stmt));
    });
}

/// What a transpose reads as it writes, two squares down the band.
Block LoopWriter::fetch_straight_reads(const Var& band, const Var& row, const Expr& origin, const Block& body) const {
    const VarSet unknown = changed_variables(body);
    const Substitution ahead{{row, origin + lanes() - 1}, {band, band + 2 * lanes()}};
    LaneSteps steps(row, body);
    Block out;
    VarSet done;
    // An array may be a square, which has an element for each lane.
    const auto is_array = [](const Expr& part) { return part->variable && part->variable->rank() > 0; };
    const auto reads_array = [&](const Expr& at) { return contains(at, is_array); };
    visit_accesses(body, [&](const Expr& access, bool written) {
        if (!written && is_buffer(access->variable) && access->op == Op::Load && steps.step(access) == 1 &&
            mentions(access, {band}) && has_steady_indices(access, unknown) &&
            std::ranges::none_of(access->indices(), reads_array) && done.insert(access->variable).second)
            out.push_back(prefetch(
                substitute(load(access->variable, {access->indices().begin(), access->indices().end()}), ahead)));
    });
    return out;
}

/// Memory gives a transpose its strip far sooner row by row than square by square. So this asks for the next
/// `strip_run` vectors of the next strip, which starts at `first`, from `along` the band and at the point `across`.
Block LoopWriter::fetch_strip(std::span<const Expr> reads, const Axis& band, const Var& row, const Expr& first,
                              const Expr& along, const Expr& across) const {
    const Var step = local("step", Type::I64);
    const Expr length = band.end - band.begin;
    Block fetches, next_row;
    for (const Expr& read : reads) {
        next_row.push_back(prefetch(substitute(read, {{band.index, first + length - 1}, {row, across}})));
        const auto is_alike = [&](const Expr& other) { return other->variable == read->variable; };
        // The fields of a record take a part of each vector.
        const Expr part =
            lanes() * std::count_if(reads.data(), &read, is_alike) / std::ranges::count_if(reads, is_alike);
        fetches.push_back(
            prefetch(substitute(read, {{band.index, first + along + step * lanes() + part}, {row, across}})));
    }
    append(next_row, {Store{along, index(0)}, Store{across, across + 1}});
    return {For{.axis = {step, index(0), index(strip_run)}, .body = std::move(fetches), .unroll = true},
            Store{along, along + lanes() * strip_run}, If{at_least(along, length), std::move(next_row)}};
}

} // namespace kgenc::cpu
