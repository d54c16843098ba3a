#include "codegen/analysis/footprint.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::ir {

struct Footprints::Use {
    Expr access;
    bool written = false;
    bool certain = false; ///< it happens at every point, for every value of the loops around it
    bool combines = false;
};

namespace {

/// Accesses further apart than this are not worth holding in one box.
constexpr int64_t largest_gap = 16;
constexpr int64_t largest_written_box = 256;

bool same_origin(const Span& a, const Span& b) {
    return a.axis == b.axis && a.scale == b.scale && a.reversed == b.reversed && same(a.base, b.base);
}

bool same_rule(const Expr& a, const Expr& b) {
    return a->variable == b->variable && a->access.border == b->access.border &&
           (a->access.border != Border::Value || same(a->operands.back(), b->operands.back()));
}

bool lies_within(const Footprint& part, const Footprint& whole, int64_t gap) {
    return part.buffer() == whole.buffer() &&
           std::equal(part.spans.begin(), part.spans.end(), whole.spans.begin(), [&](const Span& a, const Span& b) {
               return same_origin(a, b) && a.low >= b.low - gap - (gap > 0 ? a.high - a.low : 0) &&
                      a.high <= b.high + gap + (gap > 0 ? a.high - a.low : 0);
           });
}

bool belongs(const Footprint& part, const Footprint& whole, int64_t gap) {
    return same_rule(part.sample, whole.sample) && lies_within(part, whole, gap);
}

void absorb(Footprint& whole, const Footprint& part) {
    for (size_t k = 0; k < whole.spans.size(); k++) {
        Span& span = whole.spans[k];
        const Span& other = part.spans[k];
        const bool covers = span.low <= other.low && other.high <= span.high;
        const bool covered = other.low <= span.low && span.high <= other.high;
        span.inside = (span.inside && (other.inside || covers)) || (other.inside && covered);
        span.low = std::min(span.low, other.low);
        span.high = std::max(span.high, other.high);
    }
    whole.read = whole.read || part.read;
    whole.written = whole.written || part.written;
}

/// Whether the span is in range by its form alone, whatever conditions surround the access.
bool plainly_inside(const Span& span, const Expr& size, std::span<const Axis> axes) {
    if (!is_constant(span.base, 0)) return false;
    if (!span.axis) return span.low >= 0 && span.high < constant_value(size).value_or(0);
    return span.is_plain() && is_plainly_inside(load(span.axis), size, axes);
}

bool is_on_arm(const Footprint& part, const Footprint& whole) {
    int off_middle = 0;
    for (size_t k = 0; k < whole.buffer()->dimensions.size(); k++) {
        const int64_t middle = std::midpoint(whole.spans[k].low, whole.spans[k].high);
        off_middle += part.spans[k].low != middle || part.spans[k].high != middle ? 1 : 0;
    }
    return off_middle < 2;
}

/// How many times the length of its axis lies before a span; nothing if that is no whole number.
std::optional<int64_t> laps_before(const Span& span, std::span<const Axis> axes) {
    const auto axis = std::ranges::find(axes, span.axis, &Axis::index);
    if (axis == axes.end() || !is_constant(axis->begin, 0) || span.scale != 1 || span.reversed) return {};
    if (const int64_t length = constant_value(axis->end).value_or(0); length > 0)
        return is_constant(span.base, 0) && span.low % length == 0 ? std::optional(span.low / length) : std::nullopt;
    if (span.low != 0) return {};
    if (is_constant(span.base, 0) || same(span.base, axis->end)) return is_constant(span.base, 0) ? 0 : 1;
    if (span.base->op != Op::Multiply || !same(span.base->operands[0], axis->end)) return {};
    return constant_value(span.base->operands[1]);
}

bool are_laps_apart(const Footprint& a, const Footprint& b, std::span<const Axis> axes) {
    if (!a.row() || a.row()->axis != b.row()->axis) return false;
    const auto first = laps_before(*a.row(), axes), second = laps_before(*b.row(), axes);
    return first && second && first != second;
}

/// Adds the positions in `box` that a store reaches as its loops run. False if they are too many to list.
bool list_positions(const std::vector<Affine>& indices, const Footprint& box, const IndexForms& forms,
                    std::set<int64_t>& positions) {
    std::map<Var, int64_t> steps;
    int64_t first = 0, stride = 1;
    for (size_t k = indices.size(); k-- > 0; stride *= box.spans[k].length(1)) {
        first += (indices[k].constant - box.spans[k].low) * stride;
        for (const auto& [variable, factor] : indices[k].terms) steps[variable] += factor * stride;
    }
    std::vector<int64_t> reached{first};
    for (const auto& [variable, step] : steps) {
        const auto range = forms.loop_range(variable);
        if (!range) continue;
        if (std::ssize(reached) * (range->second - range->first + 1) > largest_written_box) return false;
        std::vector<int64_t> next;
        for (const int64_t position : reached)
            for (int64_t value = range->first; value <= range->second; value++) next.push_back(position + step * value);
        reached = std::move(next);
    }
    positions.insert(reached.begin(), reached.end());
    return true;
}

/// The positions in `box` that every point is sure to write. Nothing if they are too many to list.
std::optional<std::set<int64_t>> written_positions(Statements block, const Footprint& box, const IndexForms& forms,
                                                   Callback<bool(const Expr&)> is_in_box, bool in_loop) {
    std::set<int64_t> positions;
    for (const Stmt& stmt : block) {
        if (const auto* store = stmt.as<Store>(); store && is_in_box(store->target)) {
            std::vector<Affine> indices;
            for (const Expr& index : store->target->indices()) indices.push_back(forms.of(index).value_or(Affine{}));
            if (!list_positions(indices, box, forms, positions)) return {};
        } else if (const auto* branch = stmt.as<If>(); branch && !in_loop && !branch->otherwise.empty()) {
            const auto then = written_positions(branch->then, box, forms, is_in_box, false);
            const auto otherwise = written_positions(branch->otherwise, box, forms, is_in_box, false);
            if (!then || !otherwise) return {};
            std::ranges::set_intersection(*then, *otherwise, std::inserter(positions, positions.end()));
        } else if (!axes_of(stmt).empty() && trip_count(axes_of(stmt)).value_or(0) > 0 && !stmt.is<Reduction>() &&
                   !jumps_out(*blocks_of(stmt)[0])) {
            auto inner = written_positions(*blocks_of(stmt)[0], box, forms, is_in_box, true);
            if (!inner) return {};
            positions.merge(*inner);
        }
    }
    return positions;
}

} // namespace

Expr Span::start_at(const Expr& value) const { return reversed ? base - value * scale : value * scale + base; }

Expr Span::first() const { return start_at(axis ? load(axis) : index(0)) + low; }

bool Span::is_plain() const { return scale == 1 && !reversed && low == 0 && high == 0 && is_constant(base, 0); }

std::optional<Span> span_of(const IndexForms& forms, const Expr& index, Reversed reversed) {
    const auto form = forms.of(index);
    if (!form) return {};
    Span span{.base = form->base, .low = form->constant, .high = form->constant};
    for (const auto& [variable, factor] : form->terms) {
        if (const auto range = forms.loop_range(variable)) {
            span.low += std::min(factor * range->first, factor * range->second);
            span.high += std::max(factor * range->first, factor * range->second);
            continue;
        }
        if (span.axis || (factor < 0 && reversed == Reversed::Scattered)) return {};
        span.axis = variable;
        span.scale = std::abs(factor);
        span.reversed = factor < 0;
    }
    return span;
}

const Span* Footprint::row() const {
    const size_t dimensions = buffer()->dimensions.size();
    return dimensions == 0 ? nullptr : &spans[dimensions - 1];
}

bool Footprint::is_shifted_planes() const {
    return buffer()->layout == Layout::Soa && buffer()->elements() > 2 && reads == buffer()->elements() && row() &&
           row()->length(1) > row()->scale;
}

bool Footprint::has_plain_rows() const {
    const Variable& array = *buffer();
    const auto moves_too = [&](const Span& span) { return &span != row() && span.axis == row()->axis; };
    return row() && row()->scale == 1 && std::ranges::none_of(spans, moves_too) &&
           (array.layout == Layout::Soa || (array.layout == Layout::Aos && array.elements() == 1));
}

Var Footprint::plain_rows_along() const { return has_plain_rows() && !row()->reversed ? row()->axis : Var(); }

Expr Footprint::first_element() const {
    std::vector<Expr> indices;
    for (const Span& span : spans) indices.push_back(span.first());
    return load(buffer(), std::move(indices));
}

std::optional<Footprint> Footprints::footprint_of(const Expr& access) const {
    if (is_checked(*access) || access->variable->layout == Layout::View) return {};
    if (access->access.border == Border::Value && !index_forms.is_invariant(access->operands.back())) return {};
    Footprint footprint{.sample = access};
    for (const Expr& index : access->indices()) {
        std::optional<Span> span = span_of(index_forms, index, reversed);
        if (!span) return {};
        span->inside = (access->access.unproved >> footprint.spans.size() & 1) == 0;
        footprint.spans.push_back(std::move(*span));
    }
    return footprint;
}

void Footprints::collect(Statements block, bool certain, std::vector<Use>& uses) const {
    struct Walk {
        std::vector<Use>& uses;
        void operator()(const Expr& expr, bool certain) const {
            if (!touches_buffers(expr)) return;
            const bool lazy = short_circuits(expr->op);
            for (size_t k = 0; k < expr->operands.size(); k++) (*this)(expr->operands[k], certain && !(lazy && k > 0));
            if (is_buffer(expr->variable)) uses.push_back({.access = expr, .certain = certain});
        }
    } const walk{uses};
    for (const Stmt& stmt : block) {
        for (const Expr* expr : expressions_of(stmt)) walk(*expr, certain);
        if (const auto* store = stmt.as<Store>(); store && is_buffer(store->target->variable)) {
            uses.back().written = true;
            uses.back().combines = store->combine != Combine::None;
        }
        const bool whole_loop = !axes_of(stmt).empty() && trip_count(axes_of(stmt)).value_or(0) > 0;
        for (const Block* inner : blocks_of(stmt)) collect(*inner, certain && whole_loop && !jumps_out(*inner), uses);
    }
}

bool Footprints::writes_whole(const Footprint& footprint, Statements body, const std::vector<Use>& uses) const {
    int64_t elements = 1;
    VarSet axes;
    for (size_t k = 0; k < footprint.spans.size(); k++) {
        const Span& span = footprint.spans[k];
        if (span.axis && (span.length(1) != span.scale || !axes.insert(span.axis).second)) return false;
        const size_t dimensions = footprint.buffer()->dimensions.size();
        if (k >= dimensions && span.length(1) != footprint.buffer()->extents[k - dimensions]) return false;
        elements *= span.length(1);
        if (elements > largest_written_box) return false;
    }
    for (const Use& use : uses) {
        if (use.access->variable != footprint.buffer()) continue;
        if (use.combines || use.access->access.unproved != 0 || !holder_of(use.access, footprint_of(use.access)))
            return false;
    }
    const auto is_in_box = [&](const Expr& place) {
        const auto part = place->variable == footprint.buffer() ? footprint_of(place) : std::nullopt;
        return part && lies_within(*part, footprint, 0);
    };
    const auto positions = written_positions(body, footprint, index_forms, is_in_box, false);
    return positions && std::ssize(*positions) == elements;
}

Footprints::Footprints(std::span<const Axis> axes, Statements body, Reversed reversed, Written parts)
    : index_forms(indices_of(axes), body), reversed(reversed) {
    std::vector<Use> uses;
    collect(body, true, uses);
    const VarSet written = written_variables(body);
    const auto are_parts = [&](const Footprint& a, const Footprint& b) {
        return parts == Written::InParts && written.contains(a.buffer()) && are_laps_apart(a, b, axes);
    };
    for (const Use& use : uses) {
        auto part = footprint_of(use.access);
        if (!part) continue;
        (use.written ? part->written : part->read) = true;
        const std::vector<Expr> shape = shape_of(*part->buffer());
        for (size_t k = 0; k < shape.size(); k++) {
            Span& span = part->spans[k];
            span.inside = (span.inside && use.certain) || plainly_inside(span, shape[k], axes);
        }
        const auto home = std::find_if(footprints.begin(), footprints.end(), [&](const Footprint& whole) {
            return belongs(*part, whole, largest_gap) && !are_parts(*part, whole);
        });
        if (home == footprints.end())
            footprints.push_back(std::move(*part));
        else
            absorb(*home, *part);
    }

    VarSet direct;
    for (const Footprint& footprint : footprints) {
        if (!written.contains(footprint.buffer())) continue;
        const bool alone = std::ranges::all_of(footprints, [&](const Footprint& other) {
            return &other == &footprint || other.buffer() != footprint.buffer() || are_parts(footprint, other);
        });
        const bool apart = std::ranges::count_if(footprint.spans, [](const Span& span) { return bool(span.axis); }) ==
                           std::ssize(axes);
        if (!alone || !apart || !writes_whole(footprint, body, uses)) direct.insert(footprint.buffer());
    }
    std::erase_if(footprints, [&](const Footprint& footprint) { return direct.contains(footprint.buffer()); });
    for (const Use& use : uses) {
        const std::optional<Footprint> part = footprint_of(use.access);
        const auto holder = holder_of(use.access, part);
        if (!part || !holder) {
            others.push_back(use.access);
            continue;
        }
        Footprint& whole = footprints[*holder];
        whole.is_cross &= is_on_arm(*part, whole);
        int64_t reached = 1;
        for (const Span& span : part->spans)
            reached = std::min<int64_t>(reached * std::min<int64_t>(span.length(1), INT32_MAX), INT32_MAX);
        whole.reads += reached;
    }
}

std::optional<size_t> Footprints::holder_of(const Expr& access, const std::optional<Footprint>& part) const {
    for (size_t k = 0; part && k < footprints.size(); k++)
        if (belongs(*part, footprints[k], 0)) return k;
    // A place that is inside the buffer, such as a `first_element`, is the same under every border rule.
    for (size_t k = 0; part && access->access.unproved == 0 && k < footprints.size(); k++)
        if (lies_within(*part, footprints[k], 0)) return k;
    return {};
}

std::optional<Footprints::Place> Footprints::locate(const Expr& access) const {
    const std::optional<size_t> holder = holder_of(access, footprint_of(access));
    if (!holder) return {};
    Place place{.footprint = *holder};
    for (const Expr& index : access->indices()) {
        const Affine form = index_forms.of(index).value_or(Affine{});
        Expr offset = ir::index(0);
        for (const auto& [variable, factor] : form.terms)
            if (index_forms.loop_range(variable)) offset = offset + cast(Type::I64, load(variable)) * factor;
        place.offsets.push_back(offset + form.constant);
    }
    return place;
}

} // namespace kgenc::ir
