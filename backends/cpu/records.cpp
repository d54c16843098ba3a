#include "backends/cpu/records.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/small_arrays.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

bool is_record_of(const Footprint& footprint, const Var& axis) {
    if (!has_records(*footprint.buffer()) || footprint.row()->axis != axis || footprint.row()->scale != 1) return false;
    const std::span<const Span> spans = footprint.spans;
    const size_t dimensions = footprint.buffer()->dimensions.size();
    const auto is_fixed = [](const Span& span) { return !span.axis; };
    return std::all_of(spans.begin(), spans.begin() + static_cast<ptrdiff_t>(dimensions),
                       [](const Span& span) { return span.inside && span.low == span.high; }) &&
           std::count_if(spans.begin(), spans.end(), is_fixed) == std::ssize(spans) - 1;
}

Expr first_field(const Footprint& footprint) {
    std::vector<Expr> indices(footprint.spans.size(), index(0));
    for (size_t k = 0; k < footprint.buffer()->dimensions.size(); k++) {
        const Span& span = footprint.spans[k];
        indices[k] = (span.axis ? span.axis + span.base : span.base) + span.low;
    }
    return load(footprint.buffer(), std::move(indices));
}

/// Only the whole body may stage what it writes: a block inside it does not see every use.
void stage_block(Block& block, const Axis& axis, const VarSet& changing, bool is_whole) {
    const Footprints footprints({&axis, 1}, block);
    std::map<size_t, Var> records;
    Block before, after;
    for (size_t k = 0; k < footprints.all().size(); k++) {
        const Footprint& footprint = footprints.all()[k];
        const Var& buffer = footprint.buffer();
        if (!is_record_of(footprint, axis.index) || (!is_whole && changing.contains(buffer))) continue;
        const Var record = records[k] = local(buffer->name + "_record", buffer->type, {buffer->elements()});
        before.emplace_back(Declare{.variable = record, .zeroed = false});
        if (footprint.read)
            before.emplace_back(Transfer{load(record, {index(0)}), first_field(footprint), buffer->elements()});
        if (footprint.written)
            after.emplace_back(Transfer{first_field(footprint), load(record, {index(0)}), buffer->elements()});
    }
    rewrite_exprs(block, [&](const Expr& access) {
        const auto place = is_buffer(access->variable) ? footprints.locate(access) : std::nullopt;
        if (!place || !records.contains(place->footprint)) return access;
        const Variable& buffer = *access->variable;
        Expr field = index(0);
        for (size_t k = 0; k < buffer.extents.size(); k++)
            field = field * buffer.extents[k] + access->operands[buffer.dimensions.size() + k];
        return load(records.at(place->footprint), {field});
    });
    for (Stmt& stmt : block)
        for (Block* inner : blocks_of(stmt)) stage_block(*inner, axis, changing, false);
    append(before, std::move(block));
    append(before, std::move(after));
    block = std::move(before);
}

} // namespace

void stage_records(Block& body, const Axis& axis, const VarSet& changing) {
    if (!uses_records(body)) return;
    stage_block(body, axis, changing, true);
    unroll_over_small_arrays(body);
}

} // namespace kgenc::cpu
