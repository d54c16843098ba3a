#include "codegen/analysis/prover/formula.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

constexpr Wide endless = Interval::endless;

Wide saturated_product(Wide left, Wide right) {
    Wide product = 0;
    if (__builtin_mul_overflow(left, right, &product)) return (left < 0) == (right < 0) ? endless : -endless;
    return std::clamp(product, -endless, endless);
}

Wide checked(Wide value) {
    if (magnitude(value) > power_of_two(110)) throw TooComplex{};
    return value;
}

Formula joined(Formula::Kind kind, Formula left, Formula right) {
    for (Formula* side : {&left, &right})
        if (side->kind != kind && side->kind != Formula::Kind::NotNegative && side->parts.empty())
            return std::move(*side);
    Formula result{.kind = kind};
    if (left.kind == kind)
        result.parts = std::move(left.parts);
    else
        result.parts.push_back(std::move(left));
    if (right.kind == kind)
        std::move(right.parts.begin(), right.parts.end(), std::back_inserter(result.parts));
    else
        result.parts.push_back(std::move(right));
    if (result.parts.size() == 1) return std::move(result.parts.front());
    return result;
}

} // namespace

Interval operator+(const Interval& left, const Interval& right) {
    const auto sum = [](Wide a, Wide b, Wide unbounded) {
        return a == unbounded || b == unbounded ? unbounded : std::clamp(a + b, -endless, endless);
    };
    return {sum(left.low, right.low, -endless), sum(left.high, right.high, endless)};
}

Interval operator*(const Interval& left, const Interval& right) {
    const auto [low, high] =
        std::minmax({saturated_product(left.low, right.low), saturated_product(left.low, right.high),
                     saturated_product(left.high, right.low), saturated_product(left.high, right.high)});
    return {low, high};
}

Interval operator*(const Interval& values, Wide factor) {
    const Wide first = saturated_product(values.low, factor), second = saturated_product(values.high, factor);
    return {std::min(first, second), std::max(first, second)};
}

Interval range_of(ir::Type type) {
    if (type == ir::Type::Bool) return {0, 1};
    const Wide count = power_of_two(ir::bits_of(type));
    return ir::is_signed(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Linear Linear::of(AtomId atom) {
    Linear result;
    result.terms.push_back({atom, 1});
    return result;
}

Wide Linear::factor_of(AtomId atom) const {
    for (const Term& term : terms)
        if (term.atom == atom) return term.factor;
    return 0;
}

std::optional<AtomId> Linear::lone_atom() const {
    if (terms.size() != 1 || terms[0].factor != 1 || constant != 0) return {};
    return terms[0].atom;
}

Linear operator+(const Linear& left, const Linear& right) {
    Linear sum(checked(left.constant + right.constant));
    const size_t lefts = left.terms.size(), rights = right.terms.size();
    sum.terms.reserve(lefts + rights);
    for (size_t l = 0, r = 0; l < lefts || r < rights;) {
        const bool from_left = r == rights || (l < lefts && left.terms[l].atom <= right.terms[r].atom);
        Term term = from_left ? left.terms[l++] : right.terms[r++];
        if (r < rights && right.terms[r].atom == term.atom)
            term.factor = checked(term.factor + right.terms[r++].factor);
        if (term.factor != 0) sum.terms.push_back(term);
    }
    return sum;
}

Linear operator-(const Linear& left, const Linear& right) { return left + -right; }
Linear operator-(const Linear& value) { return value * -1; }

Linear operator*(const Linear& value, Wide factor) {
    if (factor == 0) return 0;
    Linear product = value;
    product.constant = checked(saturated_product(value.constant, factor));
    for (Term& term : product.terms) term.factor = checked(saturated_product(term.factor, factor));
    return product;
}

size_t Formula::size() const {
    size_t count = kind == Formula::Kind::NotNegative ? 1 : 0;
    for (const Formula& part : parts) count += part.size();
    return count;
}

std::strong_ordering operator<=>(const Formula& left, const Formula& right) {
    if (left.kind != right.kind) return left.kind <=> right.kind;
    if (left.kind == Formula::Kind::NotNegative) return left.value <=> right.value;
    return std::lexicographical_compare_three_way(left.parts.begin(), left.parts.end(), right.parts.begin(),
                                                  right.parts.end());
}

bool operator==(const Formula& left, const Formula& right) { return std::is_eq(left <=> right); }

Formula truth(bool value) { return {.kind = value ? Formula::Kind::All : Formula::Kind::Any}; }

Formula at_least(const Linear& left, const Linear& right) {
    Linear difference = left - right;
    if (difference.is_constant()) return truth(difference.constant >= 0);
    return {.kind = Formula::Kind::NotNegative, .value = std::move(difference)};
}

Formula at_most(const Linear& left, const Linear& right) { return at_least(right - left, 0); }
Formula less(const Linear& left, const Linear& right) { return at_least(right - left, 1); }
Formula equal(const Linear& left, const Linear& right) { return between(left, right, right); }
Formula unequal(const Linear& left, const Linear& right) { return !equal(left, right); }

Formula between(const Linear& value, const Linear& low, const Linear& high) {
    return at_least(value, low) && at_most(value, high);
}

Formula operator&&(Formula left, Formula right) {
    return joined(Formula::Kind::All, std::move(left), std::move(right));
}
Formula operator||(Formula left, Formula right) {
    return joined(Formula::Kind::Any, std::move(left), std::move(right));
}

Formula operator!(const Formula& formula) {
    if (formula.kind == Formula::Kind::NotNegative) return less(formula.value, 0);
    Formula opposite{.kind = formula.kind == Formula::Kind::All ? Formula::Kind::Any : Formula::Kind::All};
    for (const Formula& part : formula.parts) opposite.parts.push_back(!part);
    return opposite;
}

std::span<const Formula> conjuncts(const Formula& formula) {
    return formula.kind == Formula::Kind::All ? std::span<const Formula>(formula.parts)
                                              : std::span<const Formula>(&formula, 1);
}

void visit_atoms(const Formula& formula, ir::Callback<void(AtomId)> visitor) {
    for (const Term& term : formula.value.terms) visitor(term.atom);
    for (const Formula& part : formula.parts) visit_atoms(part, visitor);
}

Formula map_comparisons(const Formula& formula, ir::Callback<Formula(const Linear&)> change) {
    if (formula.kind == Formula::Kind::NotNegative) return change(formula.value);
    Formula result{.kind = formula.kind};
    for (const Formula& part : formula.parts)
        result = joined(formula.kind, std::move(result), map_comparisons(part, change));
    return result;
}

Linear map_atoms(const Linear& value, AtomChange change) {
    Linear result = value.constant;
    for (const Term& term : value.terms) result = result + change(term.atom) * term.factor;
    return result;
}

Formula map_atoms(const Formula& formula, AtomChange change) {
    return map_comparisons(formula, [&](const Linear& value) { return at_least(map_atoms(value, change), 0); });
}

} // namespace kgenc::prover
