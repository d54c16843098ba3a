#include "backends/cpu/records.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/small_arrays.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The elements of a point, where they lie side by side and the next point's follow on; else 0.
int64_t record_length(const Footprint& footprint, const Var& axis) {
    const Variable& buffer = *footprint.buffer();
    const Span* const row = footprint.row();
    if (buffer.layout != Layout::Aos || (buffer.type == Type::Bool && footprint.written) || !row || row->axis != axis ||
        !row->inside || row->length(1) != row->scale || row->scale > most_fields ||
        (row->scale > 1 && footprint.sample->access.unproved != 0))
        return 0;
    for (const Span& span : footprint.spans)
        if (&span != row && (span.axis || (&span < row && (!span.inside || span.low != span.high)))) return 0;
    const int64_t length = row->scale * buffer.elements();
    return length > 1 && length <= most_fields ? length : 0;
}

Expr first_field(const Footprint& footprint) {
    std::vector<Expr> indices(footprint.spans.size(), index(0));
    for (size_t k = 0; k < footprint.buffer()->dimensions.size(); k++) indices[k] = footprint.spans[k].first();
    return load(footprint.buffer(), std::move(indices));
}

void stage_block(Block& block, const Axis& axis) {
    const Footprints footprints({&axis, 1}, block, Reversed::Held);
    std::map<size_t, Var> records;
    Block before, after;
    for (size_t k = 0; k < footprints.all().size(); k++) {
        const Footprint& footprint = footprints.all()[k];
        const Var& buffer = footprint.buffer();
        const int64_t length = record_length(footprint, axis.index);
        // Pairs are read as quickly one at a time.
        const bool reads_pairs = !footprint.written && length == 2 && buffer->extents.empty();
        if (length == 0 || reads_pairs || jumps_out(block)) continue;
        const Var record = records[k] =
            local(buffer->name + "_record", buffer->type == Type::Bool ? Type::U8 : buffer->type, {length});
        before.emplace_back(Declare{.variable = record, .zeroed = false});
        if (footprint.read) before.emplace_back(Transfer{load(record, {index(0)}), first_field(footprint), length});
        if (footprint.written) after.emplace_back(Transfer{first_field(footprint), load(record, {index(0)}), length});
    }
    rewrite_exprs(block, [&](const Expr& access) {
        const auto place = is_buffer(access->variable) ? footprints.locate(access) : std::nullopt;
        if (!place || !records.contains(place->footprint)) return access;
        const Variable& buffer = *access->variable;
        const Span& row = *footprints.all()[place->footprint].row();
        const Expr field =
            place_in_row(access, row.scale == 1 ? index(0) : place->offsets[buffer.dimensions.size() - 1] - row.low);
        return cast(access->type, load(records.at(place->footprint), {field}));
    });
    for (Stmt& stmt : block)
        for (Block* inner : blocks_of(stmt)) stage_block(*inner, axis);
    append(before, std::move(block));
    append(before, std::move(after));
    block = std::move(before);
}

} // namespace

void stage_records(Block& body, const Axis& axis) {
    LaneSteps steps(axis.index, body);
    if (!contains_expr(body, [&](const Expr& expr) {
            return is_buffer(expr->variable) && expr->op == Op::Load && std::abs(steps.step(expr).value_or(0)) > 1;
        }))
        return;
    stage_block(body, axis);
    unroll_over_small_arrays(body);
}

} // namespace kgenc::cpu
