#include "codegen/analysis/prover/examples.hpp"

#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

using Kind = Atom::Kind;

/// The value nearest to 0 that the formula allows.
std::optional<Wide> smallest(Solver& solver, const Formula& formula, const Linear& value) {
    const auto allows = [&](Wide limit) { return solver.possible(between(value, -limit, limit) && formula); };
    Wide too_small = -1, enough = 0;
    while (!allows(enough)) {
        if (enough > power_of_two(60)) return {};
        too_small = enough;
        enough = 4 * enough + 1;
    }
    while (enough - too_small > 1) {
        const Wide middle = (too_small + enough) / 2;
        (allows(middle) ? enough : too_small) = middle;
    }
    return solver.possible(equal(value, enough) && formula) ? enough : -enough;
}

/// Whether the solver may give the atom a value that it cannot have, with no way to rule that out.
bool is_loose(const Terms& terms, const Atom& atom) {
    const bool is_modelled = atom.kind != Kind::Opaque && !(atom.kind == Kind::Wrap && atom.traits.data) &&
                             !(atom.kind == Kind::Quotient && !atom.operands[1].is_constant());
    return !is_modelled && std::none_of(atom.operands.begin(), atom.operands.end(),
                                        [&](const Linear& operand) { return terms.traits(operand).data; });
}

} // namespace

std::optional<Example> find_example(Solver& solver, const Terms& terms, const Formula& formula) {
    std::vector<AtomId> atoms = terms.cone(formula);
    if (std::any_of(atoms.begin(), atoms.end(), [&](AtomId id) { return is_loose(terms, terms[id]); })) return {};
    std::stable_partition(atoms.begin(), atoms.end(), [&](AtomId id) { return terms[id].traits.known_at_launch(); });
    Formula narrowed = formula && terms.exactness(formula, Kind::Wrap) && terms.exactness(formula, Kind::Modulo);
    Example example;
    for (const AtomId id : atoms) {
        const Atom& atom = terms[id];
        if (atom.traits.data && atom.kind != Kind::Index) continue;
        std::optional<Wide> value = 1;
        if (atom.kind == Kind::Product) {
            Linear product = 1;
            for (const Linear& factor : atom.operands) {
                const auto known = example.find(factor.terms[0].atom);
                if (known == example.end()) return {};
                product = product * known->second;
            }
            value = product.constant;
        } else {
            value = smallest(solver, narrowed, Linear::of(id));
        }
        if (!value) return {};
        example.emplace(id, *value);
        narrowed = equal(Linear::of(id), *value) && std::move(narrowed);
    }
    return solver.possible(narrowed) ? std::optional(example) : std::nullopt;
}

std::string values_text(const Terms& terms, const Example& example, const std::vector<AtomId>& atoms) {
    std::vector<std::string> parts;
    for (const AtomId id : atoms)
        if (const auto found = example.find(id); found != example.end())
            parts.push_back(fmt::format("{} = {}", terms[id].name, static_cast<int64_t>(found->second)));
    return join(parts);
}

std::string launch_text(const Terms& terms, const Example& example) {
    std::vector<AtomId> givens;
    for (const auto& entry : example)
        if (terms[entry.first].kind == Kind::Given) givens.push_back(entry.first);
    return values_text(terms, example, givens);
}

} // namespace kgenc::prover
