#include "codegen/analysis/prover/corners.hpp"
#include "codegen/analysis/prover/examples.hpp"
#include "codegen/analysis/prover/proof.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"

namespace kgenc::prover {
namespace {

constexpr DiagnosticKind out_of_bounds{"out-of-bounds"};

using Kind = Atom::Kind;

/// The verdict on one index of an access.
class IndexProof {
public:
    IndexProof(Proof& proof, const Site& site, size_t position, const Formula& facts)
        : proof(proof), terms(proof.terms), solver(proof.solver), site(site), position(position),
          index(site.indices[position]), size(site.shape[position]), facts(facts) {}

    /// Whether it needs no check in the kernel.
    bool holds() {
        if (terms.plainly_not_negative(index, facts) && terms.plainly_not_negative(size - 1 - index, facts))
            return true;
        if (solver.impossible(outside() && facts)) return true;
        if (site.border(position) != ir::Border::None) return false;
        if (terms.traits(site.inside(position) && facts).data) {
            if (always_strays()) report(outside() && facts);
        } else if (checked_at_launch()) {
            return true;
        }
        return only_strays_when_empty();
    }

    /// Clamp, wrap and mirror have no element to give in an empty dimension.
    void require_an_element() {
        if (terms.plainly_not_negative(size - 1, facts)) return;
        Formula reached;
        for (const Formula& fact : conjuncts(facts))
            if (terms.traits(fact).affine()) reached = std::move(reached) && fact;
        const Formula empty = at_most(size, 0);
        proof.conditions.refuse(solver.launches_where(empty && reached).value_or(empty),
                                fmt::format("{} is empty, so its border rule has no element to give", name()),
                                site.access->location);
    }

private:
    Proof& proof;
    Terms& terms;
    Solver& solver;
    const Site& site;
    size_t position;
    const Linear &index, &size;
    const Formula& facts;

    Formula outside() const { return !site.inside(position); }
    const std::string& name() const { return site.array()->name; }

    bool always_strays() {
        return solver.impossible(site.inside(position) && facts) && solver.possible(facts && no_size_is_zero());
    }

    Formula no_size_is_zero() const {
        Formula all;
        for (const AtomId id : terms.cone(outside() && facts))
            if (terms[id].is_size()) all = std::move(all) && at_least(Linear::of(id), 1);
        return all;
    }

    /// Where it strays, in a form that the solver is exact about, overflow aside.
    std::optional<Formula> straying() {
        // What is in range before it is wrapped into 64 bits is so afterwards.
        const auto atom = index.lone_atom();
        const bool wraps = atom && terms[*atom].kind == Kind::Wrap && terms[*atom].type == ir::Type::I64;
        const Linear& plain = wraps ? terms[*atom].operands[0] : index;
        std::optional<Formula> strays;
        if (terms.traits(plain).curved)
            strays = strays_at_corners(terms, plain, size, facts);
        else if (!terms.traits(facts).curved)
            strays = !between(plain, 0, size - 1) && facts;
        if (strays && !solver.impossible(!terms.exactness_at_launch(*strays) && *strays)) return {};
        return strays;
    }

    bool checked_at_launch() {
        const std::optional<Formula> strays = straying();
        const std::optional<Formula> refused = strays ? solver.launches_where(*strays) : std::nullopt;
        if (!strays || !refused) return false;
        const Formula no_overflow = terms.exactness(*strays, Kind::Wrap), not_empty = no_size_is_zero();
        if (solver.impossible(!*refused && facts && not_empty) &&
            solver.possible(*strays && no_overflow && not_empty)) {
            report(*strays);
            return false;
        }
        const bool may_overflow = !no_overflow.is_true();
        refuse(*refused, may_overflow ? ", or its index would overflow" : "");
        return true;
    }

    /// As `x(clamp(v, 0, n - 1))` does, whatever `v` is.
    bool only_strays_when_empty() {
        if (size.is_constant() || !terms.traits(facts).affine()) return false;
        if (!solver.impossible(outside() && at_least(size, 1) && facts)) return false;
        const Formula strays = at_most(size, 0) && facts;
        if (!solver.impossible(!terms.exactness_at_launch(strays) && strays)) return false;
        const std::optional<Formula> refused = solver.launches_where(strays);
        if (refused) refuse(*refused, ", which is empty");
        return refused.has_value();
    }

    void refuse(const Formula& launches, std::string_view addition) {
        proof.conditions.refuse(launches,
                                fmt::format("{} would be outside {}{}", ir::to_text(site.access), name(), addition),
                                site.access->location);
    }

    void report(const Formula& strays) {
        const Formula not_empty = no_size_is_zero();
        std::optional<Example> example = find_example(solver, terms, outside() && facts && not_empty);
        if (!example) example = find_example(solver, terms, strays && not_empty);
        std::vector<std::string> values;
        if (example) {
            values.push_back(launch_text(terms, *example));
            for (const Loop* loop : site.loops) values.push_back(values_text(terms, *example, loop->indices));
            std::erase(values, "");
        }
        std::string message = fmt::format("{} is outside {}", ir::to_text(site.access), name());
        if (!values.empty()) message += " when " + join(values);
        if (position >= site.array()->dimensions.size())
            message += fmt::format(": the extent is {}", static_cast<int64_t>(size.constant));
        proof.diagnostics.error(out_of_bounds, site.access->location, std::move(message));
    }
};

} // namespace

uint32_t prove_bounds(Proof& proof, const Site& site) {
    uint32_t unproved = site.access->access.unproved;
    std::optional<Formula> facts;
    for (size_t position = 0; position < site.indices.size(); position++) {
        const uint32_t bit = uint32_t{1} << position;
        if (proof.terms.simplified(site.inside(position)).is_true()) unproved &= ~bit;
        if ((unproved & bit) == 0) continue;
        if (!facts) facts = facts_of(site.known);
        IndexProof index(proof, site, position, *facts);
        try {
            if (index.holds()) unproved &= ~bit;
        } catch (const TooComplex&) {
            unproved |= bit;
        }
        const ir::Border border = site.border(position);
        if ((unproved & bit) != 0 && border != ir::Border::None && border != ir::Border::Value)
            index.require_an_element();
    }
    return unproved;
}

} // namespace kgenc::prover
