#include "backends/cpu/records.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/small_arrays.hpp"

#include <algorithm>
#include <set>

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
        if (&span != row && (span.axis || (&span < row && !span.inside))) return 0;
    const int64_t length = row->scale * buffer.elements();
    return length > 1 && length <= most_fields ? length : 0;
}

/// A footprint's number, and then how far into it a row is along each dimension.
using RowKey = std::vector<int64_t>;

/// Empty unless the access is always in the same row of a footprint.
RowKey row_of(const Expr& access, const Footprints& footprints) {
    const auto place = is_buffer(access->variable) ? footprints.locate(access) : std::nullopt;
    if (!place) return {};
    RowKey key{static_cast<int64_t>(place->footprint)};
    for (size_t k = 0; k + 1 < access->variable->dimensions.size(); k++) {
        const Span& span = footprints.all()[place->footprint].spans[k];
        const auto offset = span.low == span.high ? span.low : constant_value(place->offsets[k]);
        if (!offset) return {};
        key.push_back(*offset - span.low);
    }
    return key;
}

/// The rows that the block uses: one, or a few that it only writes. None if they cannot be told apart.
std::set<RowKey> rows_of(size_t number, const Footprints& footprints, const Block& block) {
    constexpr size_t most_rows = 4;
    const Footprint& footprint = footprints.all()[number];
    const bool is_tall =
        std::any_of(footprint.spans.data(), footprint.row(), [](const Span& span) { return span.low != span.high; });
    if (is_tall && footprint.read) return {};
    std::set<RowKey> rows;
    visit_exprs(block, [&](const Expr& access) {
        const auto place = access->variable == footprint.buffer() ? footprints.locate(access) : std::nullopt;
        if (place && place->footprint == number) rows.insert(row_of(access, footprints));
    });
    return rows.contains({}) || rows.size() > most_rows ? std::set<RowKey>{} : rows;
}

Expr first_field(const Footprint& footprint, const RowKey& row) {
    std::vector<Expr> indices(footprint.spans.size(), index(0));
    for (size_t k = 0; k < row.size(); k++)
        indices[k] = footprint.spans[k].first() + (k + 1 < row.size() ? row[k + 1] : 0);
    return load(footprint.buffer(), std::move(indices));
}

void stage_block(Block& block, const Axis& axis, const VarSet& changing) {
    const Footprints footprints({&axis, 1}, block, Reversed::Held);
    std::map<RowKey, Var> records;
    Block before, after;
    for (size_t k = 0; k < footprints.all().size(); k++) {
        const Footprint& footprint = footprints.all()[k];
        const Var& buffer = footprint.buffer();
        const int64_t length = record_length(footprint, axis.index);
        // Pairs are read as quickly one at a time, if that needs no masks.
        const bool reads_pairs = !changing.contains(buffer) && length == 2 && buffer->extents.empty();
        if (length == 0 || reads_pairs || jumps_out(block)) continue;
        for (const RowKey& row : rows_of(k, footprints, block)) {
            const Var record = records[row] =
                local(buffer->name + "_record", buffer->type == Type::Bool ? Type::U8 : buffer->type, {length});
            const Expr here = load(record, {index(0)}), there = first_field(footprint, row);
            before.emplace_back(Declare{.variable = record, .zeroed = false});
            if (footprint.read) before.emplace_back(Transfer{here, there, length});
            if (footprint.written) after.emplace_back(Transfer{there, here, length});
        }
    }
    rewrite_exprs(block, [&](const Expr& access) {
        const auto record = records.find(row_of(access, footprints));
        const auto place = record == records.end() ? std::nullopt : footprints.locate(access);
        if (!place) return access;
        const Variable& buffer = *access->variable;
        const Span& row = *footprints.all()[place->footprint].row();
        const Expr field =
            place_in_row(access, row.scale == 1 ? index(0) : place->offsets[buffer.dimensions.size() - 1] - row.low);
        return cast(access->type, load(record->second, {field}));
    });
    for (Stmt& stmt : block)
        for (Block* inner : blocks_of(stmt)) stage_block(*inner, axis, changing);
    append(before, std::move(block));
    append(before, std::move(after));
    block = std::move(before);
}

} // namespace

void stage_records(Block& body, const Axis& axis, const VarSet& changing) {
    LaneSteps steps(axis.index, body);
    if (!contains_expr(body, [&](const Expr& expr) {
            return is_buffer(expr->variable) && expr->op == Op::Load && std::abs(steps.step(expr).value_or(0)) > 1;
        }))
        return;
    stage_block(body, axis, changing);
    unroll_over_small_arrays(body);
}

} // namespace kgenc::cpu
