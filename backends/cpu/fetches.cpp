// Asks ahead for what a loop will need.
#include "backends/cpu/loops.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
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

/// Every field of the points of an `aosoa` buffer that lie about `bytes` after `origin`.
Block fetch_blocks(const Footprint& footprint, const Expr& origin, int64_t bytes) {
    const Var& buffer = footprint.buffer();
    const int64_t blocks = bytes / (buffer->block * buffer->extents.back() * bytes_of(buffer->type)) + 1;
    return for_each_element(buffer, [&](const std::vector<Expr>& field) {
        std::vector<Expr> indices;
        for (const Span& span : std::span(footprint.spans).first(buffer->dimensions.size())) {
            const Expr at = span.axis == footprint.row()->axis ? origin + blocks * buffer->block
                            : span.axis                        ? load(span.axis)
                                                               : index(0);
            indices.push_back(binary(Op::Add, span.base, at * span.scale + span.high));
        }
        indices.insert(indices.end(), field.begin(), field.end());
        return Block{prefetch(load(buffer, std::move(indices)))};
    });
}

} // namespace

/// From the rows of a band to those that come soon after.
Substitution LoopWriter::rows_ahead() const {
    constexpr int64_t rows_in_plane = 2;
    if (plan.bands_planes()) return {{plan.row_axis, plan.row_axis + rows_in_plane}};
    return plan.band_axis ? Substitution{{plan.band_axis, plan.band_axis + plan.band_rows}} : Substitution{};
}

/// Along the rows that vectors further on will read.
Block LoopWriter::fetch_ahead(const Axis& axis, const Expr& origin, const Block& body) const {
    constexpr int64_t near_bytes = 2048, far_bytes = 32768;
    Block out;
    if (axis.index != plan.fetching_axis && axis.index != plan.last_axis) return out;
    const Axis& whole = ranges.contains(axis.index) ? ranges.at(axis.index) : axis;
    std::vector<Axis> axes{whole};
    if (plan.band_axis) axes.push_back(ranges.at(plan.band_axis));
    const Footprints footprints(axes, body);
    for (const Footprint& footprint : footprints.all()) {
        if (!plan.fetched.contains(footprint.buffer()) || footprint.row()->axis != axis.index ||
            axis.index != (footprint.written ? plan.last_axis : plan.fetching_axis))
            continue;
        if (footprint.buffer()->elements() != fields_of(*footprint.buffer())) {
            // With narrower vectors there are fewer registers too, and the addresses cost more than they gain.
            append_if(out, fills_lines(), fetch_blocks(footprint, origin, near_bytes));
            continue;
        }
        const int64_t fields = fields_of(*footprint.buffer()), bytes = bytes_of(footprint.buffer()->type) * fields;
        const auto has_rows = [&](const Span& span) { return &span != footprint.row() && span.low != span.high; };
        // The processor follows a lone loop along one plain row by itself, and is only slowed by being asked.
        if (fields == 1 && plan.lane_axes.size() == 1 && !plan.band_axis &&
            std::ranges::none_of(footprint.spans, has_rows))
            continue;
        const Expr distance =
            plan.lane_axes.size() > 1
                ? minimum((whole.end - whole.begin) * (plan.batch ? plan.batch : index(1)), far_bytes / bytes)
                : index(plan.band_axis ? 0 : near_bytes / bytes);
        const Var part = local("part", Type::I64);
        std::vector<Expr> indices;
        for (const Span& span : footprint.spans) {
            const Expr at = !span.axis                ? index(0)
                            : span.axis == axis.index ? origin + distance + part * lanes() / fields
                                                      : load(span.axis);
            indices.push_back(substitute(binary(Op::Add, span.base, at * span.scale + span.high), rows_ahead()));
        }
        append(out,
               loop_over({{{part, index(0), index(fields)}}}, {prefetch(load(footprint.buffer(), std::move(indices)),
                                                                        fields > 1 && plan.lane_axes.size() == 1)}));
    }
    if (plan.row_axis && !plan.band_axis && axis.index == plan.fetching_axis)
        append(out, fetch_next_rows(axis.index, origin, body));
    return out;
}

/// A row that is read backwards, or that data picks, does not follow on from the last one.
Block LoopWriter::fetch_next_rows(const Var& axis, const Expr& origin, const Block& body) const {
    constexpr int64_t picked_ahead = 4;
    const Axis& rows = ranges.at(plan.row_axis);
    VarSet unknown = changed_variables(body);
    unknown.insert(changing.begin(), changing.end());
    LaneSteps steps(axis, body);
    Block out;
    for (const Expr& access : certain_accesses(body)) {
        if (!mentions(access, {rows.index})) continue;
        const std::span<const Expr> indices = access->indices();
        const bool is_picked = std::ranges::any_of(indices, [](const Expr& at) { return touches_buffers(at); });
        if (steps.step(access) != (is_picked ? 1 : -1) ||
            !std::ranges::all_of(indices, [&](const Expr& at) { return is_foreseeable(at, unknown); }))
            continue;
        const Expr row = minimum(rows.index + (is_picked ? picked_ahead : 1), rows.end - 1);
        const Expr place = load(access->variable, {indices.begin(), indices.end()});
        out.push_back(prefetch(substitute(place, {{axis, origin}, {rows.index, row}})));
    }
    return out;
}

/// Along each row that an open loop of the body goes down.
void LoopWriter::fetch_in_loops(const Var& axis, const Expr& origin, Block& body) const {
    constexpr int64_t bytes_ahead = 1024;
    if (axis != plan.fetching_axis) return;
    LaneSteps steps(axis, body);
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        auto* loop = stmt.as<For>();
        if (!loop || trip_count(axes_of(stmt)) || steps.divergence.diverges(stmt))
            return out.push_back(std::move(stmt));
        VarSet unknown = changed_variables(loop->body), done;
        Block fetches;
        visit_exprs(loop->body, [&](const Expr& access) {
            const Var& buffer = access->variable;
            if (!plan.fetched.contains(buffer) || access->op != Op::Load || slides_along_row(access, loop->axis.index))
                return;
            const int64_t fields = fields_of(*buffer);
            std::vector<Expr> indices(buffer->rank(), index(0));
            std::copy_n(access->operands.begin(), buffer->dimensions.size(), indices.begin());
            const Var part = local("part", Type::I64);
            const Expr further = origin + bytes_ahead / (bytes_of(buffer->type) * fields) + part * lanes() / fields;
            const Expr place = substitute(load(buffer, indices), {{axis, further}});
            const auto is_known = [&](const Expr& at) { return is_invariant(at, unknown); };
            if (steps.step(access) == fields && mentions(place, {loop->axis.index}) &&
                !steps.divergence.varies(place) && std::ranges::all_of(place->operands, is_known) &&
                done.insert(buffer).second)
                append(fetches, loop_over({{{part, index(0), index(fields)}}}, {prefetch(place)}));
        });
        loop->body.insert(loop->body.begin(), fetches.begin(), fetches.end());
        out.push_back(std::move(stmt));
    });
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
