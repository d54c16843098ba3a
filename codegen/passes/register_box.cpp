#include "codegen/passes/register_box.hpp"

#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kgenc::ir {
namespace {

/// A point's extents are fetched whole, used or not, up to this many bytes.
constexpr int64_t small_point = 64;

Expr unsigned_bits(const Expr& value) {
    const Type bits = integer_type(bytes_of(value->type), false);
    return is_half(value->type) ? bitcast(bits, value) : cast(bits, value);
}

/// For a row that no axis of the tile moves along: its length, if such stretches lie end to end; else 1.
int64_t own_stretch(const Variable& buffer, const Span& row) {
    const int64_t length = row.length(1);
    const bool is_whole = is_constant(buffer.dimensions.back(), length) && !constant_value(buffer.dimensions[0]);
    const bool is_block = row.base->op == Op::Multiply && is_constant(row.base->operands[1], length);
    return row.inside && row.low == 0 && (is_whole || is_block) ? length : 1;
}

/// A border rule takes any index, and so any shift.
Expr is_near_buffer(const Footprint& footprint, std::span<const TileAxis> tile) {
    Ranges ranges;
    for (const TileAxis& axis : tile)
        ranges.assume(axis.axis.index, {ranges.of(axis.axis.begin).low, ranges.of(axis.axis.end).high});
    Expr near = boolean(true);
    for (const Span& span : footprint.spans) {
        if (span.inside || ranges.of(span.base).within(far_from_overflow)) continue;
        const Expr base = rewrite(span.base, &without_proof);
        const auto limit = static_cast<int64_t>(far_from_overflow.high);
        near = both(near, both(at_least(base, -limit), at_most(base, limit)));
    }
    return near;
}

} // namespace

Expr misalignment_of_rows(const Var& buffer) {
    const std::vector<Expr> shape = shape_of(*buffer), zeros(shape.size(), index(0));
    Expr bits = unary(Op::Misalignment, load(buffer, zeros));
    for (size_t k = 0; k < shape.size(); k++) {
        const size_t row = buffer->dimensions.size() - 1;
        if (k == row || (k > row && buffer->layout == Layout::Aos) || is_constant(shape[k], 1)) continue;
        std::vector<Expr> next = zeros;
        next[k] = index(1);
        bits = binary(Op::BitOr, bits, unary(Op::Misalignment, load(buffer, std::move(next))));
    }
    return bits;
}

Expr TileAxis::has(const Expr& at) const {
    if (is_even) return boolean(true);
    const Expr before_end = less(at, axis.end);
    return shifted ? both(at_least(at, axis.begin), before_end) : before_end;
}

Expr TileAxis::has_any() const {
    const Expr before_end = less(origin, axis.end);
    return shifted ? both(less(axis.begin, minimum(origin + size, axis.end)), before_end) : before_end;
}

Expr TileAxis::is_whole() const {
    if (is_even) return boolean(true);
    const Expr fits = at_most(origin + size, axis.end);
    return shifted ? both(at_least(origin, axis.begin), fits) : fits;
}

RegisterBox::RegisterBox(const Footprint& footprint, std::span<const TileAxis> tile, const Repeats& repeats)
    : source(footprint), near(is_near_buffer(footprint, tile)) {
    for (const Span& span : footprint.spans) {
        Index& entry = indices.emplace_back(Index{.span = span, .length = span.length(1), .anchor = span.base});
        for (const TileAxis& axis : tile) {
            if (axis.axis.index != span.axis) continue;
            entry.axis = &axis;
            entry.length = span.length(axis.size);
            // In `n - 1 - i` the constant is what aligns the run.
            entry.rebased = span.reversed ? span.low : 0;
            entry.span.base = span.base + entry.rebased;
            entry.span.low -= entry.rebased;
            entry.span.high -= entry.rebased;
            entry.anchor = entry.span.start_at(span.reversed ? axis.origin + (axis.size - 1) : axis.origin);
        }
    }
    reads_exactly = footprint.written || repeats.contested.contains(footprint.buffer());
    if (!repeats.unpacked.contains(footprint.buffer())) find_run();
    std::vector<int64_t> extents;
    if (repeats.count > 1) {
        slot = repeats.slot;
        extents.push_back(repeats.count);
    }
    for (const Index& entry : indices)
        if (!entry.in_run && entry.length > 1) extents.push_back(entry.length);
    const std::string& name = footprint.buffer()->name;
    if (repeats.shifts_late && slot && shifts(true) && !has_border(row_index()) &&
        (!repeats.rows_are_aligned || extents.size() > 1)) {
        extra = local(name + "_extra", Type::U32, extents);
        shift = local(name + "_shift", Type::I32, extents);
    }
    if (words() > 1) extents.push_back(words());
    array = local(name + "_tile", is_packed() ? Type::U32 : footprint.buffer()->type, std::move(extents));
}

void RegisterBox::find_run() {
    const Variable& buffer = *source.buffer();
    if (buffer.dimensions.empty()) return;
    const int64_t element = bytes_of(buffer.type), inner = point_elements(buffer);
    const std::span<Index> extents = std::span(indices).subspan(buffer.dimensions.size());
    Index& row = indices[row_index()];
    const int64_t points = row.axis ? row.span.scale * row.axis->size : own_stretch(buffer, row.span);
    if (buffer.layout == Layout::Aosoa &&
        !(row.axis && row.span.is_plain() && !row.axis->shifted && !row.axis->has_head &&
          is_constant(row.axis->axis.begin, 0) && buffer.block % points == 0))
        return;
    if (buffer.layout == Layout::Aos) {
        int64_t used = 1;
        for (const Index& extent : extents) {
            if (extent.span.axis || !extent.span.inside || !is_constant(extent.span.base, 0)) return;
            used *= extent.length;
        }
        if (used < inner && inner * element > small_point) return;
    }
    const int64_t advance = std::gcd(points * inner * element, widest_access);
    if (advance <= element || advance < word_bytes) return;
    // Whole words would reach into a neighbouring tile's elements.
    if (reads_exactly &&
        (row.span.low * inner * element % word_bytes != 0 || row.length * inner * element % word_bytes != 0))
        return;

    aligned_to = static_cast<int>(advance);
    per_word = static_cast<int>(std::max<int64_t>(word_bytes / element, 1));
    row.in_run = true;
    for (size_t k = 0; buffer.layout == Layout::Aos && k < extents.size(); k++) {
        extents[k].in_run = true;
        extents[k].span.low = 0;
        extents[k].length = buffer.extents[k];
    }
    run_length = row.length * inner;
    run_start = row.span.low * inner;
    lead = (run_start % per_word + per_word) % per_word;
    // A window's rows overlap, so they come mostly from the cache, where words cost little more.
    if (is_packed() && row.length > points) aligned_to = word_bytes;
}

int64_t RegisterBox::words() const { return (lead + run_length + per_word - 1) / per_word; }

int64_t RegisterBox::bytes() const {
    double total = static_cast<double>(words() * std::max<int64_t>(bytes_of(array->type), word_bytes));
    for (const Index& entry : indices) total *= entry.in_run ? 1 : static_cast<double>(entry.length);
    if (source.is_cross && !is_packed()) {
        // A compiler drops the corners, which nothing uses.
        double arms = 1;
        for (const Index& entry : std::span(indices).first(source.buffer()->dimensions.size())) {
            const double growth = static_cast<double>(entry.length) /
                                  static_cast<double>(entry.axis ? entry.span.scale * (entry.axis->size - 1) + 1 : 1);
            total /= growth;
            arms += growth - 1;
        }
        total = std::round(total * arms);
    }
    return static_cast<int64_t>(std::min<double>(total, INT32_MAX));
}

bool RegisterBox::has_one_row() const { return array->elements() == words() * (slot ? array->extents[0] : 1); }

bool RegisterBox::shifts(bool fetching) const {
    return is_packed() && source.buffer()->layout != Layout::Aosoa && !(fetching && reads_exactly);
}

int64_t RegisterBox::linked_bytes() const {
    if (!shifts(false) || has_one_row()) return 0;
    const Index& row = indices[row_index()];
    const bool abuts = row.axis && !row.may_start_early() && row.length == row.span.scale * row.axis->size;
    return !abuts ? 0 : words() % 2 == 0 ? 2 * word_bytes : word_bytes;
}

Var RegisterBox::bytes_along(const Var& axis, int64_t fields) const {
    const Type type = source.buffer()->type;
    // Signed bytes take an operation more, which only a window makes up for.
    if (!is_packed() || (type != Type::U8 && (type != Type::I8 || (!source.written && source.row()->length(1) == 1))))
        return {};
    return (fields == 1 ? source.plain_rows_along() : source.row()->axis) == axis ? array : Var();
}

Block RegisterBox::declaration() const {
    Block out{Declare{.variable = array, .zeroed = is_packed()}};
    if (extra) append(out, {Declare{extra}, Declare{shift}});
    return out;
}

RegisterBox::Position RegisterBox::position_of(const std::vector<Expr>& offsets, const Substitution& steps) const {
    Position position;
    for (size_t k = 0; k < indices.size(); k++) {
        const Span& span = indices[k].span;
        Expr step = span.axis ? steps.at(span.axis) : index(0);
        if (span.reversed) step = indices[k].axis->size - 1 - step;
        position.push_back(step * span.scale + offsets[k] - span.low - indices[k].rebased);
    }
    return position;
}

std::vector<Expr> RegisterBox::row_at(const Position& position) const {
    std::vector<Expr> at;
    if (slot) at.push_back(load(slot));
    for (size_t k = 0; k < indices.size(); k++)
        if (!indices[k].in_run && indices[k].length > 1) at.push_back(position[k]);
    return at;
}

Expr RegisterBox::word_at(const Position& position, const Expr& word) const {
    std::vector<Expr> at = row_at(position);
    if (words() > 1) at.push_back(word);
    return load(array, std::move(at));
}

Expr RegisterBox::place_in_run(const Position& position) const {
    Expr place = index(0);
    for (size_t k = 0; k < indices.size(); k++)
        if (indices[k].in_run) place = place * indices[k].length + position[k];
    return place + lead;
}

Expr RegisterBox::get(const Position& row, const Expr& place) const {
    const Expr word = word_at(row, place / per_word);
    if (!is_packed()) return word;
    const Type type = source.buffer()->type, bits = integer_type(bytes_of(type), false);
    if (type == Type::I8)
        return cast(type, routine("signed_byte", Type::I32, Type::I32, {word, cast(Type::I32, place % per_word)}));
    const Expr part = routine("part", bits, bits, {word, cast(Type::I32, place % per_word)});
    return is_half(type) ? bitcast(type, part) : cast(type, part);
}

Stmt RegisterBox::set(const Position& position, const Expr& value) const {
    const Expr place = place_in_run(position), word = word_at(position, place / per_word);
    if (!is_packed()) return Store{word, value};
    const Expr part = unsigned_bits(value);
    const Type bits = part->type;
    if (bits == Type::U8) {
        // Only the low byte is taken, so there is no need to cut the value down first.
        const bool is_cut = value->op == Op::Cast && is_integer(value->type) && is_integer(value->operands[0]->type);
        return Store{word, routine("with_byte", Type::U32, Type::U32,
                                   {word, cast(Type::I32, place % per_word),
                                    cast(Type::U32, is_cut ? value->operands[0] : part)})};
    }
    return Store{word, routine("with_part", bits, Type::U32, {word, cast(Type::I32, place % per_word), part})};
}

Expr RegisterBox::word_of(const Expr& value) const {
    return binary(Op::Multiply, cast(Type::U32, unsigned_bits(value)),
                  number(Type::U32, per_word == 2 ? 0x10001 : 0x1010101));
}

Expr RegisterBox::get(const std::vector<Expr>& offsets, const Substitution& steps) const {
    return get(position_of(offsets, steps));
}

Stmt RegisterBox::set(const std::vector<Expr>& offsets, const Substitution& steps, const Expr& value) const {
    return set(position_of(offsets, steps), value);
}

Expr RegisterBox::first_along(size_t k) const { return indices[k].anchor + indices[k].span.low; }

std::vector<Expr> RegisterBox::buffer_indices(const Position& position) const {
    std::vector<Expr> at;
    for (size_t k = 0; k < indices.size(); k++) at.push_back(indices[k].anchor + position[k] + indices[k].span.low);
    return at;
}

/// The place `element` elements along a row from its anchor.
Expr RegisterBox::run_element(const Position& row, const Expr& element) const {
    return along_run(buffer_indices(row), element);
}

/// `at` gives the indices outside the run. The last index may run on into the following points.
Expr RegisterBox::along_run(std::vector<Expr> at, const Expr& element) const {
    size_t last = 0;
    for (size_t k = 0; k < indices.size(); k++) {
        if (!indices[k].in_run) continue;
        at[k] = indices[k].anchor;
        last = k;
    }
    at[last] = at[last] + element;
    // Where the element is known, what runs on is carried, so that the access is in range and can be checked.
    const size_t dimensions = source.buffer()->dimensions.size();
    for (size_t k = last; k >= dimensions && constant_value(at[k]); k--) {
        const int64_t extent = source.buffer()->extents[k - dimensions];
        at[k - 1] = at[k - 1] + exact(Op::FloorDivide, at[k], extent);
        at[k] = exact(Op::Modulo, at[k], extent);
    }
    return load(source.buffer(), std::move(at));
}

Expr RegisterBox::is_inside(size_t k) const {
    if (indices[k].span.inside) return boolean(true);
    const Expr first = first_along(k);
    return both(at_least(first, 0), at_most(first + indices[k].length, shape_of(*source.buffer())[k]));
}

Expr RegisterBox::is_inside() const {
    Expr inside = boolean(true);
    for (size_t k = 0; k < indices.size(); k++) inside = both(inside, is_inside(k));
    return inside;
}

Expr RegisterBox::is_always_aligned() const {
    if (aligned_to == 0) return {};
    const Index& row = indices[row_index()];
    if (!row.axis || !row.axis->is_even || !is_constant(row.axis->axis.begin, 0) || !is_constant(row.span.base, 0) ||
        row.span.reversed)
        return {};
    return equal(exact(Op::BitAnd, misalignment_of_rows(source.buffer()), aligned_to - 1), 0);
}

Expr RegisterBox::misalignment() const {
    const Position first(indices.size(), index(0));
    Expr bits = unary(Op::Misalignment, run_element(first, index(0)));
    for (size_t k = 0; k < indices.size(); k++) {
        if (indices[k].in_run || indices[k].length == 1) continue;
        Position next = first;
        next[k] = index(1);
        bits = binary(Op::BitOr, bits, unary(Op::Misalignment, run_element(next, index(0))));
    }
    return bits;
}

} // namespace kgenc::ir
