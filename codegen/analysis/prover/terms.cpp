#include "codegen/analysis/prover/terms.hpp"

#include "codegen/ir/print.hpp"

#include <algorithm>
#include <tuple>

namespace kgenc::prover {
namespace {

using Kind = Atom::Kind;

constexpr size_t most_monomials = 32, highest_degree = 6;
/// A larger condition is not copied to where its flag is read, as chains of flags would double it at each step.
constexpr size_t largest_copied_test = 24;
constexpr int deepest_twin = 32;

constexpr auto no_fact = [](Atom&, const Linear&) {};

bool has_large_factor(const Linear& value) {
    return std::any_of(value.terms.begin(), value.terms.end(),
                       [](const Term& term) { return magnitude(term.factor) > power_of_two(12); });
}

} // namespace

void Traits::add(const Traits& other) {
    newest = std::max(newest, other.newest);
    data = data || other.data;
    curved = curved || other.curved;
}

bool Terms::ByStructure::operator()(const Atom* left, const Atom* right) const {
    const auto head = [](const Atom* atom) {
        return std::tuple(atom->kind, atom->op, atom->type, atom->source ? atom->source->variable.id() : 0);
    };
    if (const auto order = head(left) <=> head(right); std::is_neq(order)) return std::is_lt(order);
    if (const auto order = left->operands <=> right->operands; std::is_neq(order)) return std::is_lt(order);
    return left->test < right->test;
}

Linear Terms::intern(Atom atom, ir::Callback<void(Atom&, const Linear&)> define) {
    if (const auto found = shared.find(&atom); found != shared.end()) return Linear::of(found->second);
    atom.traits.add(traits(atom.test));
    for (const Linear& operand : atom.operands) atom.traits.add(traits(operand));
    if (atom.traits.known_at_launch()) atom.traits = {};
    const AtomId id = next();
    Atom& added = atoms.emplace_back(std::move(atom));
    shared.emplace(&added, id);
    define(added, Linear::of(id));
    added.fact = simplified(added.fact);
    return Linear::of(id);
}

AtomId Terms::add_leaf(Atom atom) {
    atom.traits.newest = next();
    return atoms.emplace_back(std::move(atom)).traits.newest;
}

Linear Terms::given(const ir::Expr& source) {
    Atom atom{.kind = Kind::Given, .type = source->type, .source = source};
    for (const ir::Expr& index : source->operands) atom.operands.emplace_back(index->value.integer());
    atom.range = atom.is_size() ? Interval{0, ir::largest_size} : range_of(source->type);
    return intern(std::move(atom), [&](Atom& added, const Linear&) { added.name = ir::to_text(source); });
}

AtomId Terms::index(std::string name, const Linear& first, const Linear& last) {
    const Wide low = range(first).low;
    return add_leaf({.kind = Kind::Index,
                     .operands = {first, last},
                     .name = std::move(name),
                     .range = {low, std::max(low, range(last).high)},
                     .traits = {.data = traits(first).data || traits(last).data}});
}

Linear Terms::unknown(Interval range) {
    return Linear::of(add_leaf({.kind = Kind::Unknown, .range = range, .traits = {.data = true}}));
}

Linear Terms::element(const ir::Var& array, std::vector<Linear> indices, Interval range) {
    const ir::Expr source({.op = ir::Op::Reference, .type = array->type, .variable = array});
    return intern({.kind = Kind::Unknown,
                   .operands = std::move(indices),
                   .source = source,
                   .range = range,
                   .traits = {.data = true}},
                  no_fact);
}

Linear Terms::opaque(ir::Op op, ir::Type type, std::vector<Linear> operands, Interval range,
                     ir::Callback<Formula(const Linear&)> fact) {
    return intern({.kind = Kind::Opaque, .operands = std::move(operands), .op = op, .type = type, .range = range},
                  [&](Atom& atom, const Linear& self) {
                      atom.traits.data = !atom.traits.known_at_launch();
                      atom.fact = fact(self);
                  });
}

Linear Terms::monomial(AtomId left, AtomId right) {
    Atom atom{.kind = Kind::Product, .range = (*this)[left].range * (*this)[right].range, .traits = {.curved = true}};
    for (const AtomId side : {left, right}) {
        const Atom& factor = (*this)[side];
        if (factor.kind == Kind::Product)
            atom.operands.insert(atom.operands.end(), factor.operands.begin(), factor.operands.end());
        else
            atom.operands.push_back(Linear::of(side));
    }
    if (atom.operands.size() > highest_degree) throw TooComplex{};
    std::sort(atom.operands.begin(), atom.operands.end());
    return intern(std::move(atom), no_fact);
}

Linear Terms::product(const Linear& left, const Linear& right) {
    if (left.terms.size() * right.terms.size() > most_monomials) throw TooComplex{};
    Linear sum = left * right.constant + (right - right.constant) * left.constant;
    for (const Term& a : left.terms)
        for (const Term& b : right.terms) sum = sum + monomial(a.atom, b.atom) * a.factor * b.factor;
    return sum;
}

Linear Terms::quotient(const Linear& value, const Linear& divisor) {
    const Interval values = range(value);
    if (!divisor.is_constant()) {
        return intern(
            {.kind = Kind::Quotient,
             .operands = {value, divisor},
             .range = {std::min<Wide>(values.low, 0), std::max<Wide>(values.high, 0)},
             .traits = {.curved = true}},
            [&](Atom& atom, const Linear& self) { atom.fact = between(self, 0, value) || between(self, value, 0); });
    }
    const Wide by = divisor.constant;
    if (by <= 1) return by == 1 ? value : 0;
    const auto divided = [&](Wide end) { return magnitude(end) == Interval::endless ? end : floor_divide(end, by); };
    const Interval results{divided(values.low), divided(values.high)};
    if (results.low == results.high) return results.low;
    return intern({.kind = Kind::Quotient, .operands = {value, divisor}, .range = results},
                  [&](Atom& atom, const Linear& self) { atom.fact = between(value - self * by, 0, by - 1); });
}

Linear Terms::modulo(const Linear& value, const Linear& divisor) {
    const Wide highest = range(divisor).high;
    if (highest <= 1) return 0;
    Atom result{.kind = Kind::Modulo, .operands = {value, divisor}, .range = {0, highest - 1}};
    if (divisor.is_constant()) {
        const Linear turns = quotient(value, divisor), rest = value - turns * highest;
        if (turns.is_constant()) return rest;
        return intern(std::move(result), [&](Atom& atom, const Linear& self) { atom.fact = equal(self, rest); });
    }
    // It is linear for one period on either side, which is as far as neighbours on a ring reach.
    return intern(std::move(result), [&](Atom& atom, const Linear& self) {
        const Formula near = between(value, -divisor, divisor * 2 - 1);
        const Formula shifted = equal(self, value) || equal(self, value + divisor) || equal(self, value - divisor);
        atom.fact = (less(self, divisor) && (shifted || !near)) || (at_most(divisor, 0) && equal(self, 0));
        atom.exact_when = near || at_most(divisor, 1);
    });
}

Linear Terms::choice_within(const Formula& test, const Linear& then, const Linear& otherwise, Interval bounds) {
    const Formula open = simplified(test);
    if (open.is_true() || then == otherwise) return then;
    if (open.is_false()) return otherwise;
    return intern({.kind = Kind::Choice, .operands = {then, otherwise}, .test = open, .range = bounds},
                  [&](Atom& atom, const Linear& self) {
                      atom.fact = (open && equal(self, then)) || (!open && equal(self, otherwise));
                  });
}

Linear Terms::choice(const Formula& test, const Linear& then, const Linear& otherwise) {
    const Interval a = range(then), b = range(otherwise);
    return choice_within(test, then, otherwise, {std::min(a.low, b.low), std::max(a.high, b.high)});
}

Linear Terms::minimum(const Linear& left, const Linear& right) {
    const Interval a = range(left), b = range(right);
    return choice_within(at_most(left, right), left, right, {std::min(a.low, b.low), std::min(a.high, b.high)});
}

Linear Terms::maximum(const Linear& left, const Linear& right) {
    const Interval a = range(left), b = range(right);
    return choice_within(at_least(left, right), left, right, {std::max(a.low, b.low), std::max(a.high, b.high)});
}

Linear Terms::wrap(const Linear& value, ir::Type type) {
    const Interval values = range(value), limits = range_of(type);
    if (values.within(limits)) return value;
    const Wide period = limits.high - limits.low + 1;
    const bool wraps_once = values.within({limits.low - period, limits.high + period});
    // Narrow and unsigned numbers are wrapped on purpose, so they must not be mistaken for an overflow.
    const bool on_purpose = ir::is_unsigned(type) || ir::bits_of(type) < 32;
    if (value.is_constant() || (on_purpose && !wraps_once && !has_large_factor(value) && traits(value).affine()))
        return modulo(value - limits.low, period) + limits.low;
    return intern({.kind = Kind::Wrap, .operands = {value}, .type = type, .range = limits},
                  [&](Atom& atom, const Linear& self) {
                      const Formula fits = simplified(between(value, limits.low, limits.high));
                      atom.exact_when = fits;
                      const Formula wrapped = equal(self, value - period) || equal(self, value + period);
                      atom.fact = equal(self, value) || (wraps_once ? wrapped : !fits);
                      if (on_purpose && !wraps_once && !atom.traits.known_at_launch()) atom.traits.data = true;
                  });
}

void Terms::assume(const Formula& formula) {
    for (const Formula& part : conjuncts(formula)) {
        if (part.value.terms.size() != 1) continue;
        const Term term = part.value.terms[0];
        Atom& atom = atoms[static_cast<size_t>(term.atom)];
        if (atom.kind != Kind::Given) continue;
        const Wide bound = floor_divide(part.value.constant, magnitude(term.factor));
        if (term.factor > 0)
            atom.range.low = std::clamp(-bound, atom.range.low, atom.range.high);
        else
            atom.range.high = std::clamp(bound, atom.range.low, atom.range.high);
    }
}

Formula Terms::is_set(const Linear& value) const {
    if (const auto id = value.lone_atom()) {
        const Atom& atom = (*this)[*id];
        if (atom.kind == Kind::Choice && atom.operands[0] == 1 && atom.operands[1] == 0 &&
            atom.test.size() <= largest_copied_test)
            return atom.test;
    }
    return simplified(unequal(value, 0));
}

Formula Terms::simplified(const Formula& formula) const {
    return map_comparisons(formula, [&](const Linear& value) {
        const Interval values = range(value);
        return values.low >= 0 || values.high < 0 ? truth(values.low >= 0) : at_least(value, 0);
    });
}

Interval Terms::range(const Linear& value) const {
    Interval sum{value.constant, value.constant};
    for (const Term& term : value.terms) sum = sum + (*this)[term.atom].range * term.factor;
    return sum;
}

Traits Terms::traits(const Linear& value) const {
    Traits all;
    for (const Term& term : value.terms) all.add((*this)[term.atom].traits);
    return all;
}

Traits Terms::traits(const Formula& formula) const {
    Traits all;
    visit_atoms(formula, [&](AtomId id) { all.add((*this)[id].traits); });
    return all;
}

std::vector<AtomId> Terms::cone(const Formula& formula) const {
    std::set<AtomId> seen;
    std::vector<AtomId> pending;
    const auto meet = [&](AtomId id) {
        if (seen.insert(id).second) pending.push_back(id);
    };
    visit_atoms(formula, meet);
    while (!pending.empty()) {
        const Atom& atom = (*this)[pending.back()];
        pending.pop_back();
        visit_atoms(atom.test, meet);
        for (const Linear& operand : atom.operands)
            for (const Term& term : operand.terms) meet(term.atom);
    }
    return {seen.begin(), seen.end()};
}

Formula Terms::exactness(const Formula& formula, Kind kind) const {
    Formula all;
    for (const AtomId id : cone(formula))
        if (const Atom& atom = (*this)[id]; atom.kind == kind && !atom.traits.data)
            all = std::move(all) && atom.exact_when;
    return all;
}

Formula Terms::exactness_at_launch(const Formula& formula) const {
    Formula all;
    for (const AtomId id : cone(formula))
        if (const Atom& atom = (*this)[id]; atom.kind == Kind::Modulo && atom.traits.newest >= 0)
            all = std::move(all) && atom.exact_when;
    return all;
}

Linear Terms::twin_atom(AtomId id, AtomId boundary) {
    if ((*this)[id].traits.newest < boundary) return Linear::of(id);
    const auto [found, added] = twins.try_emplace({id, boundary}, next());
    if (!added) return Linear::of(found->second);
    Atom& copy = atoms[static_cast<size_t>(add_leaf((*this)[id]))];
    // Only the nearest part of a long computation is copied; forgetting a fact is always safe.
    if (twin_depth >= deepest_twin && copy.kind != Kind::Index) {
        copy = {.kind = Kind::Unknown, .range = copy.range, .traits = {.newest = found->second, .data = true}};
        return Linear::of(found->second);
    }
    twin_depth++;
    for (Linear& operand : copy.operands) operand = twin(operand, boundary);
    for (Formula* formula : {&copy.test, &copy.fact, &copy.exact_when}) *formula = twin(*formula, boundary);
    twin_depth--;
    return Linear::of(found->second);
}

Linear Terms::twin(const Linear& value, AtomId boundary) {
    return map_atoms(value, [&](AtomId id) { return twin_atom(id, boundary); });
}

Formula Terms::twin(const Formula& formula, AtomId boundary) {
    return map_atoms(formula, [&](AtomId id) { return twin_atom(id, boundary); });
}

Wide Terms::least(Linear value) const {
    // An index's ends mention only older atoms, so each is replaced once.
    for (size_t k = value.terms.size(); k-- > 0;) {
        const Term term = value.terms[k];
        const Atom& atom = (*this)[term.atom];
        if (atom.kind != Kind::Index) continue;
        value = value + (atom.operands[term.factor > 0 ? 0 : 1] - Linear::of(term.atom)) * term.factor;
        k = value.terms.size();
    }
    return range(value).low;
}

bool Terms::plainly_not_negative(const Linear& value, const Formula& facts) const {
    if (least(value) >= 0) return true;
    const std::span<const Formula> known = conjuncts(facts);
    return std::any_of(known.begin(), known.end(), [&](const Formula& fact) {
        return fact.kind == Formula::Kind::NotNegative && least(value - fact.value) >= 0;
    });
}

} // namespace kgenc::prover
