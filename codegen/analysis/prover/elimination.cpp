#include "codegen/analysis/prover/elimination.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::prover {
namespace {

constexpr size_t most_rows = 128;

/// Null if it overflows.
std::optional<Wide> value_at(const Linear& row, const std::vector<Wide>& point) {
    Wide sum = row.constant;
    for (const Term& term : row.terms)
        if (Wide part = 0; __builtin_mul_overflow(term.factor, point[static_cast<size_t>(term.atom)], &part) ||
                           __builtin_add_overflow(sum, part, &sum))
            return {};
    return sum;
}

bool solves(const std::vector<Wide>& point, std::span<const Linear> rows) {
    return std::ranges::all_of(rows, [&](const Linear& row) { return value_at(row, point) >= 0; });
}

/// Divides by the factors' common divisor. Rounding the constant down loses no integer solution.
void reduce(Linear& row) {
    Wide divisor = 0;
    for (const Term& term : row.terms) {
        if (magnitude(term.factor) == 1) return;
        for (Wide other = magnitude(term.factor); other != 0;) divisor = std::exchange(other, divisor % other);
    }
    for (Term& term : row.terms) term.factor /= divisor;
    row.constant = floor_divide(row.constant, std::max<Wide>(divisor, 1));
}

/// Narrows the atom's values to those with `factor * atom + rest >= 0`.
void bound(Interval& values, Wide factor, Wide rest) {
    const Wide limit = magnitude(factor) == 1 ? rest : floor_divide(rest, magnitude(factor));
    if (factor > 0)
        values.low = std::max(values.low, -limit);
    else
        values.high = std::min(values.high, limit);
}

class Elimination {
public:
    explicit Elimination(std::vector<Wide>& point) : point(point), box(point.size()) {}

    /// False if the rows so far have no solution.
    bool add(Linear value) {
        reduce(value);
        if (value.terms.size() == 1) {
            Interval& values = box[static_cast<size_t>(value.terms[0].atom)];
            bound(values, value.terms[0].factor, value.constant);
            return values.low <= values.high;
        }
        const Interval values = range(value);
        if (values.low >= 0 || values.high < 0) return values.low >= 0;
        const auto is_opposite = [](const Term& a, const Term& b) { return a.atom == b.atom && a.factor == -b.factor; };
        Row *same = nullptr, *opposite = nullptr;
        for (Row& row : rows) {
            if (row.value.terms == value.terms) same = &row;
            if (std::ranges::equal(row.value.terms, value.terms, is_opposite)) opposite = &row;
        }
        if (same != nullptr && same->value.constant <= value.constant) return true;
        const Wide slack = opposite != nullptr ? opposite->value.constant + value.constant : 1;
        if (slack == 0) opposite->is_zero = true;
        if (same == nullptr && rows.size() == most_rows) throw TooComplex{};
        (same != nullptr ? *same : rows.emplace_back()) = {std::move(value), slack == 0};
        return slack >= 0;
    }

    /// False if there is no solution. Otherwise `point` is one, unless an atom found no integer between its bounds.
    bool solve() {
        if (rows.empty()) {
            for (size_t k = 0; k < box.size(); k++) point[k] = nearest_zero(box[k]);
            return true;
        }
        const AtomId atom = cheapest_atom();
        Interval values = box[static_cast<size_t>(atom)];
        const std::vector<Row> bounds = take_bounds(atom, values);
        // An equation alone says all that the other pairs would.
        const auto equation = std::ranges::min_element(
            bounds, {}, [&](const Row& row) { return std::pair(!row.is_zero, magnitude(row.value.factor_of(atom))); });
        for (auto first = bounds.begin(); first != bounds.end(); ++first) {
            const Wide own = first->value.factor_of(atom);
            if (equation->is_zero) {
                const Wide other = equation->value.factor_of(atom);
                if (!add(first->value * magnitude(other) + equation->value * (other > 0 ? -own : own))) return false;
                continue;
            }
            for (auto second = bounds.begin(); second != first; ++second)
                if (const Wide other = second->value.factor_of(atom); (own > 0) != (other > 0))
                    if (!add(first->value * magnitude(other) + second->value * magnitude(own))) return false;
        }
        if (!solve()) return false;
        point[static_cast<size_t>(atom)] = 0;
        for (const Row& row : bounds)
            if (const auto rest = value_at(row.value, point); rest && magnitude(*rest) < Interval::endless)
                bound(values, row.value.factor_of(atom), *rest);
        point[static_cast<size_t>(atom)] = nearest_zero(values);
        return true;
    }

private:
    struct Row {
        Linear value;
        bool is_zero = false; ///< as its opposite is a row too
    };

    std::vector<Wide>& point;
    std::vector<Interval> box; ///< what the rows of one atom say
    std::vector<Row> rows;     ///< the others, but for those that the box implies

    static Wide nearest_zero(const Interval& values) { return std::min(std::max<Wide>(values.low, 0), values.high); }

    Interval range(const Linear& value) const {
        Interval sum{value.constant, value.constant};
        for (const Term& term : value.terms) sum = sum + box[static_cast<size_t>(term.atom)] * term.factor;
        return sum;
    }

    /// Where all an atom's factors on one side are 1, or it has that factor in an equation, no integers are gained by
    /// eliminating it. Such atoms come first, and then those that make the fewest rows.
    AtomId cheapest_atom() const {
        struct Use {
            int rows[2] = {};
            bool is_scaled[2] = {}, is_given = false;
        };
        std::vector<Use> uses(box.size());
        for (const Row& row : rows)
            for (const Term& term : row.value.terms) {
                Use& use = uses[static_cast<size_t>(term.atom)];
                const size_t side = term.factor > 0 ? 0 : 1;
                use.rows[side]++;
                use.is_scaled[side] |= magnitude(term.factor) != 1;
                use.is_given |= row.is_zero && term.factor == 1;
            }
        const auto cost = [](const Use& use) {
            return std::tuple(use.rows[0] + use.rows[1] == 0, !use.is_given, use.is_scaled[0] && use.is_scaled[1],
                              use.rows[0] * use.rows[1]);
        };
        return static_cast<AtomId>(std::ranges::min_element(uses, {}, cost) - uses.begin());
    }

    /// Removes the rows that name the atom, and gives them with the ends of its values.
    std::vector<Row> take_bounds(AtomId atom, const Interval& values) {
        const auto naming =
            std::ranges::partition(rows, [&](const Row& row) { return row.value.factor_of(atom) == 0; });
        std::vector<Row> bounds(std::move_iterator(naming.begin()), std::move_iterator(naming.end()));
        rows.erase(naming.begin(), naming.end());
        if (values.low > -Interval::endless) bounds.push_back({Linear::of(atom) - values.low});
        if (values.high < Interval::endless) bounds.push_back({values.high - Linear::of(atom)});
        return bounds;
    }
};

} // namespace

std::optional<bool> has_solution(std::span<const Linear> rows, std::vector<Wide>& point) {
    if (solves(point, rows)) return true;
    try {
        Elimination elimination(point);
        if (!std::ranges::all_of(rows, [&](const Linear& row) { return elimination.add(row); })) return false;
        if (!elimination.solve()) return false;
    } catch (const TooComplex&) {
        return {};
    }
    return solves(point, rows) ? std::optional(true) : std::nullopt;
}

} // namespace kgenc::prover
