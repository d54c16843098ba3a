#include "codegen/analysis/prover/corners.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

using Kind = Atom::Kind;

constexpr int most_steps = 4000;

class Corners {
public:
    explicit Corners(Terms& terms) : terms(terms) {}

    Formula strays(const Linear& index, const Linear& size, const Formula& facts) {
        Formula any = truth(false);
        const auto leaves = [&](const Linear& value, const Linear& low, const Linear& high) {
            any = std::move(any) || reaches_zero(low - 1 - value, facts);
            any = std::move(any) || reaches_zero(value - high - 1, facts);
        };
        // Whatever does not overflow is as if it were not wrapped.
        const Linear plain =
            rebuilt(index, [&](AtomId id, const std::vector<Linear>& operands) -> std::optional<Linear> {
                const Atom& atom = terms[id];
                if (atom.kind != Kind::Wrap) return {};
                if (ir::is_unsigned(atom.type) || ir::bits_of(atom.type) < 32) throw TooComplex{};
                leaves(operands[0], atom.range.low, atom.range.high);
                return operands[0];
            });
        leaves(plain, 0, size - 1);
        return any;
    }

private:
    /// Gets an atom and its operands, already rebuilt.
    using Replace = ir::Callback<std::optional<Linear>(AtomId, const std::vector<Linear>&)>;

    Terms& terms;
    int steps = 0;

    void step() {
        if (++steps > most_steps) throw TooComplex{};
    }

    Linear rebuilt(const Linear& value, Replace replace) {
        return map_atoms(value, [&](AtomId id) { return rebuilt_atom(id, replace); });
    }

    Linear rebuilt_atom(AtomId id, Replace replace) {
        step();
        const Atom& atom = terms[id];
        if (atom.traits.known_at_launch()) return Linear::of(id);
        if (atom.kind == Kind::Index) return replace(id, {}).value_or(Linear::of(id));
        std::vector<Linear> operands;
        for (const Linear& operand : atom.operands) operands.push_back(rebuilt(operand, replace));
        if (const auto replacement = replace(id, operands)) return *replacement;
        switch (atom.kind) {
        case Kind::Quotient: return terms.quotient(operands[0], operands[1]);
        case Kind::Modulo: return terms.modulo(operands[0], operands[1]);
        case Kind::Choice:
            return terms.choice(map_atoms(atom.test, [&](AtomId part) { return rebuilt_atom(part, replace); }),
                                operands[0], operands[1]);
        case Kind::Product: {
            Linear product = 1;
            for (const Linear& operand : operands) product = terms.product(product, operand);
            return product;
        }
        default: throw TooComplex{};
        }
    }

    Linear at(const Linear& value, AtomId index, const Linear& place) {
        return rebuilt(value, [&](AtomId id, const std::vector<Linear>&) {
            return id == index ? std::optional(place) : std::nullopt;
        });
    }

    bool depends(AtomId id, AtomId index) {
        step();
        const Atom& atom = terms[id];
        if (id == index || atom.kind == Kind::Index || atom.traits.newest < index) return id == index;
        return depends(atom.test, index) || std::any_of(atom.operands.begin(), atom.operands.end(),
                                                        [&](const Linear& part) { return depends(part, index); });
    }

    bool depends(const Linear& value, AtomId index) { return !moving_terms(value, index).empty(); }

    bool depends(const Formula& formula, AtomId index) {
        bool found = false;
        visit_atoms(formula, [&](AtomId id) { found = found || depends(id, index); });
        return found;
    }

    std::vector<AtomId> moving_terms(const Linear& value, AtomId index) {
        std::vector<AtomId> moving;
        for (const Term& term : value.terms)
            if (depends(term.atom, index)) moving.push_back(term.atom);
        return moving;
    }

    /// The one operand that depends on the index, if no more do.
    const Linear* moving_operand(const Atom& atom, AtomId index) {
        const Linear* moving = nullptr;
        for (const Linear& operand : atom.operands) {
            if (!depends(operand, index)) continue;
            if (moving != nullptr) return nullptr;
            moving = &operand;
        }
        return moving;
    }

    bool is_straight(const Linear& value, AtomId index) {
        const std::vector<AtomId> moving = moving_terms(value, index);
        return std::all_of(moving.begin(), moving.end(), [&](AtomId id) {
            const Linear* factor = terms[id].kind == Kind::Product ? moving_operand(terms[id], index) : nullptr;
            return id == index || (factor != nullptr && factor->lone_atom() == index);
        });
    }

    bool is_monotone(const Linear& value, AtomId index) {
        if (is_straight(value, index)) return true;
        const std::vector<AtomId> moving = moving_terms(value, index);
        if (moving.size() != 1) return false;
        const Atom& atom = terms[moving[0]];
        const Linear &first = atom.operands.front(), &second = atom.operands.back();
        if (atom.kind == Kind::Choice && !depends(atom.test, index))
            return is_monotone(first, index) && is_monotone(second, index);
        const Linear* operand = moving_operand(atom, index);
        const bool is_min_or_max = atom.test == at_most(first, second) || atom.test == at_least(first, second);
        const bool keeps_order = atom.kind == Kind::Product || (atom.kind == Kind::Quotient && operand == &first) ||
                                 (atom.kind == Kind::Choice && is_min_or_max);
        return operand != nullptr && keeps_order && is_monotone(*operand, index);
    }

    struct Ends {
        Linear first, last;
        Formula facts; ///< without the index
    };

    Ends ends_of(AtomId index, const Formula& facts) {
        Ends ends{terms[index].operands[0], terms[index].operands[1]};
        for (const Formula& fact : conjuncts(facts)) {
            if (!depends(fact, index)) {
                ends.facts = std::move(ends.facts) && fact;
                continue;
            }
            const Wide factor = fact.value.factor_of(index);
            const Linear rest = fact.value - Linear::of(index) * factor;
            if (magnitude(factor) != 1 || terms.traits(rest).newest >= index) throw TooComplex{};
            if (factor > 0)
                ends.first = terms.maximum(ends.first, -rest);
            else
                ends.last = terms.minimum(ends.last, rest);
        }
        ends.facts = std::move(ends.facts) && at_most(ends.first, ends.last);
        return ends;
    }

    /// Holds at some point if `value >= 0` does.
    Formula reaches_zero(const Linear& value, const Formula& facts) {
        if (terms.range(value).high < 0) return truth(false);
        if (!terms.traits(value).curved) {
            if (terms.traits(facts).curved) throw TooComplex{};
            return at_least(value, 0) && facts;
        }
        const AtomId index = terms.traits(value).newest;
        if (!is_monotone(value, index)) throw TooComplex{};
        const Ends ends = ends_of(index, without_inner(facts, index));
        const Interval slope =
            is_straight(value, index) ? terms.range(at(value, index, 1) - at(value, index, 0)) : Interval{};
        Formula any = truth(false);
        if (slope.low < 0) any = reaches_zero(at(value, index, ends.first), ends.facts);
        if (slope.high > 0 || slope.low >= 0)
            any = std::move(any) || reaches_zero(at(value, index, ends.last), ends.facts);
        return any;
    }

    /// Replaces each later index that is tied to this one by the condition that it has a value.
    Formula without_inner(Formula facts, AtomId index) {
        for (bool tied = true; tied;) {
            AtomId inner = index;
            for (const Formula& fact : conjuncts(facts))
                if (depends(fact, index)) inner = std::max(inner, terms.traits(fact).newest);
            tied = inner != index;
            if (tied) facts = ends_of(inner, without_inner(facts, inner)).facts;
        }
        return facts;
    }
};

} // namespace

std::optional<Formula> strays_at_corners(Terms& terms, const Linear& index, const Linear& size, const Formula& facts) {
    try {
        return Corners(terms).strays(index, size, facts);
    } catch (const TooComplex&) {
        return {};
    }
}

} // namespace kgenc::prover
