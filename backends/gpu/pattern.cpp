#include "backends/gpu/pattern.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/tile.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// A body with more operations than this for each byte that it moves is not held up by memory.
constexpr int64_t compute_bound = 16;

} // namespace

Pattern::Pattern(std::span<const Axis> axes, Statements body)
    : axes(axes), body(body), streams(streams_of(axes, body)), fast(fastest_axis(axes, streams)),
      footprints(axes, body, Reversed::Held, Written::InParts), cost(std::max<int64_t>(cost_of(body), 1)) {}

int64_t Pattern::vector_along(size_t axis) const {
    int64_t written = widest_access + 1, read = 1;
    for (const Footprint& footprint : footprints.all()) {
        const Span* row = footprint.row();
        if (!row || row->axis != axes[axis].index) continue;
        const Variable& buffer = *footprint.buffer();
        const int64_t bytes = row_step(buffer) * row->scale;
        int64_t points = widest_access / std::gcd(bytes, widest_access);
        // Records of whole words are quick as they are, and wide stores to them would leave gaps.
        if (footprint.written && bytes > 2 * bytes_of(buffer.type) && bytes % 4 == 0) points = 1;
        if (buffer.layout == Layout::Aosoa) points = std::gcd(points, buffer.block);
        if (footprint.written) written = std::min(written, points);
        read = std::max(read, points);
    }
    return written <= widest_access ? written : read;
}

bool Pattern::scatters() const {
    const std::vector<std::pair<Var, Combine>> combined = reduce_buffers(body);
    return std::any_of(footprints.scattered().begin(), footprints.scattered().end(), [&](const Expr& access) {
        const size_t dimensions = access->variable->dimensions.size();
        if (dimensions == 0) return false;
        const Expr& row = access->operands[dimensions - 1];
        const bool is_table =
            constant_value(access->variable->dimensions.back()).has_value() && !footprints.forms().of(row);
        const bool combines = std::any_of(combined.begin(), combined.end(),
                                          [&](const auto& entry) { return entry.first == access->variable; });
        return !is_table && !is_chosen_row(access) && !(combines && !footprints.forms().of(row)) &&
               !is_broadcast(access) && footprints.forms().axes_in(row).contains(axes[fast].index);
    });
}

int64_t Pattern::word_points() const {
    constexpr int64_t word = 4;
    const auto written = std::ranges::find(footprints.all(), true, &Footprint::written);
    const std::vector<Expr>& scattered = footprints.scattered();
    const auto is_in_step = [&](const Expr& access) {
        return access->op == Op::Load && access->variable->extents.empty() && !access->operands.empty() &&
               access->variable->layout == Layout::Aos && scalar_of(access->indices().back()) == axes[fast].index;
    };
    // Stores under a condition go one by one, but a word's worth each still leaves a warp's close together.
    if (written == footprints.all().end() && !scattered.empty() && std::ranges::all_of(scattered, is_in_step))
        return word / std::gcd<int64_t>(bytes_of(scattered.back()->type), word);
    if (written == footprints.all().end() || !written->row() || written->row()->axis != axes[fast].index) return 1;
    const int64_t bytes = row_step(*written->buffer()) * written->row()->scale;
    return bytes == 1 ? 2 * word : word / std::gcd(bytes, word);
}

int64_t Pattern::halo(size_t axis) const {
    int64_t most = 0;
    for (const Footprint& footprint : footprints.all())
        for (const Span& span : footprint.spans)
            if (span.axis == axes[axis].index) most = std::max(most, span.length(1) - span.scale);
    return most;
}

int64_t Pattern::stride(size_t axis) const {
    int64_t most = 1;
    for (const Footprint& footprint : footprints.all())
        for (const Span& span : footprint.spans)
            if (span.axis == axes[axis].index) most = std::max(most, span.scale);
    return most;
}

int64_t Pattern::bytes(Callback<bool(const Stream&)> counts) const {
    int64_t total = 0;
    for (const Stream& stream : streams)
        if (stream.axes.contains(axes[fast].index) && counts(stream)) total += stream.bytes() * spread(stream.buffer);
    return total;
}

int64_t Pattern::bytes() const {
    return bytes([](const Stream&) { return true; });
}

int64_t Pattern::read_bytes() const {
    return bytes([](const Stream& stream) { return !stream.written; });
}

int64_t Pattern::written_bytes() const {
    int64_t total = 0;
    for (const Footprint& each : footprints.all()) {
        int64_t bytes = each.written ? bytes_of(each.buffer()->type) : 0;
        for (const Span& span : each.spans) bytes *= span.length(1);
        total += bytes;
    }
    return total;
}

int64_t Pattern::fresh_bytes() const {
    return bytes([&](const Stream& stream) { return stream.axes.size() >= axes.size(); });
}

bool Pattern::reads_only_shared() const {
    const auto is_read = [](const Stream& stream) { return !stream.written && !stream.axes.empty(); };
    const auto is_fresh = [&](const Stream& stream) { return is_read(stream) && stream.axes.size() >= axes.size(); };
    return footprints.scattered().empty() && std::ranges::any_of(streams, is_read) &&
           std::ranges::none_of(streams, is_fresh);
}

bool Pattern::has_border_value() const {
    return contains_expr(body, [](const Expr& expr) { return expr->access.border == Border::Value; });
}

int64_t Pattern::longest_run(const Tiling& tiling, bool written) const {
    int64_t most = 0;
    for (const Footprint& each : footprints.all())
        if (each.written == written && each.row() && (written || each.row()->axis == axes[fast].index))
            most = std::max(most, each.row()->length(tiling.steps.back().size) * row_step(*each.buffer()));
    return most;
}

int64_t Pattern::widest_element() const {
    int64_t most = 0;
    for (const Footprint& each : footprints.all())
        if (each.row() && each.row()->axis == axes[fast].index)
            most = std::max<int64_t>(most, bytes_of(each.buffer()->type));
    return most;
}

bool Pattern::has_narrow_rows() const {
    return std::ranges::any_of(footprints.all(), [&](const Footprint& footprint) {
        return footprint.row() && footprint.row()->axis == axes[fast].index && bytes_of(footprint.buffer()->type) < 4;
    });
}

bool Pattern::is_heavy() const {
    return contains_open_serial_loop(body) || cost > compute_bound * std::max<int64_t>(bytes(), 8);
}

std::vector<TileAxis> Pattern::tile_of(const Tiling& tiling) const {
    std::vector<TileAxis> tile;
    for (const Tiling::Step& step : tiling.steps) tile.push_back({axes[step.axis], step.size, index(0)});
    return tile;
}

int64_t Pattern::staged(const Tiling& tiling) const { return StagedTile(tile_of(tiling), body).bytes(); }

int64_t Pattern::staged_in_turn(const Tiling& tiling) const {
    return StagedTile(tile_of(tiling), body, {.count = 2}).bytes();
}

bool Pattern::holds_all(const Tiling& tiling) const { return StagedTile(tile_of(tiling), body).holds_all(); }

Expr Pattern::gains_from_links(const Tiling& tiling) const {
    return StagedTile(tile_of(tiling), body).gains_from_links(body);
}

bool Pattern::fits(const Tiling& tiling, int64_t budget) const {
    return tiling.points() * cost_in_tile(body) <= costliest_tile && staged(tiling) <= budget;
}

bool Pattern::is_light(const Tiling& tiling) const {
    // The fields of a wide window take many registers once they are apart.
    const bool has_fields = std::ranges::any_of(footprints.all(), [](const Footprint& each) {
        return each.row() && each.row()->length(1) > 3 && point_elements(*each.buffer()) > 1;
    });
    return staged(tiling) <= map_budget && !has_border_value() && !has_floats() && !has_fields;
}

bool Pattern::has_floats() const {
    return contains_expr(body, [](const Expr& expr) { return is_float(expr->type); });
}

std::optional<size_t> Pattern::transposed_axis() const {
    for (const Stream& stream : streams)
        for (size_t k = 0; k < axes.size(); k++)
            if (k != fast && stream.along == axes[k].index && stream.axes.contains(axes[fast].index) &&
                vector_along(k) > 1)
                return k;
    return {};
}

bool Pattern::is_chosen_row(const Expr& access) const {
    const auto at = access->indices().first(access->variable->dimensions.size());
    return at.size() > 1 && scalar_of(at.back()) == axes[fast].index &&
           !written_variables(body).contains(access->variable) &&
           std::ranges::none_of(at.first(at.size() - 1), [&](const Expr& row) {
               return footprints.forms().axes_in(row).contains(axes[fast].index);
           });
}

int64_t Pattern::spread(const Var& buffer) const {
    int64_t points = 1;
    const auto found = std::ranges::find(footprints.all(), buffer, &Footprint::buffer);
    for (size_t k = 0; found != footprints.all().end() && k < buffer->dimensions.size(); k++)
        points *= std::clamp<int64_t>(found->spans[k].length(1), 1, std::max<int64_t>(found->spans[k].scale, 1));
    return points;
}

bool Pattern::is_broadcast(const Expr& access) const {
    return std::all_of(access->indices().begin(), access->indices().end(), [&](const Expr& at) {
        const Var variable = scalar_of(at);
        return constant_value(at) || (variable && std::any_of(body.begin(), body.end(), [&](const Stmt& stmt) {
                                          const auto* declaration = stmt.as<Declare>();
                                          return declaration && declaration->variable == variable &&
                                                 declaration->value &&
                                                 (declaration->value->exact || scalar_of(declaration->value));
                                      }));
    });
}

} // namespace kgenc::gpu
