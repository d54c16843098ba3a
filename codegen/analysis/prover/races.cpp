#include "codegen/analysis/prover/examples.hpp"
#include "codegen/analysis/prover/meetings.hpp"
#include "codegen/analysis/prover/proof.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

constexpr DiagnosticKind race{"race"};
constexpr DiagnosticKind unproved_race{"unproved-race"};

using Kind = Atom::Kind;

/// Sizes that stand for "all large ones", and are yet too small to overflow 32-bit indices.
constexpr Wide large_size = power_of_two(20), larger_size = power_of_two(24);

/// One write and one other access, at two points of a loop around both.
class RaceProof {
public:
    RaceProof(Proof& proof, const Site& write, const Site& other, const Loop& loop)
        : proof(proof), terms(proof.terms), solver(proof.solver), write(write), other(other), loop(loop) {}

    /// False if an error was reported.
    bool holds() {
        try {
            const Formula meeting = meet_across_points(terms, write, other, loop);
            return solver.impossible(meeting) || settle(meeting);
        } catch (const TooComplex&) {
            return give_up("the proof is too long");
        }
    }

private:
    Proof& proof;
    Terms& terms;
    Solver& solver;
    const Site &write, &other;
    const Loop& loop;

    const std::string& name() const { return write.array()->name; }

    bool settle(const Formula& meeting) {
        Traits indices;
        for (const Site* site : {&write, &other})
            for (const Linear& index : site->indices) indices.add(terms.traits(index));
        if (indices.data) return give_up("an index depends on data or is not linear");
        if (terms.traits(meeting).curved) return give_up("an index or a condition is not linear");

        // Points that data may bring together can meet.
        Formula possible;
        for (const Formula& part : conjuncts(meeting))
            if (!terms.traits(part).data) possible = std::move(possible) && part;
        const Formula exact = terms.exactness_at_launch(possible);
        const Formula no_overflow = terms.exactness(possible, Kind::Wrap), certain = possible && exact && no_overflow;
        const std::optional<Formula> certainly = solver.launches_where(certain);
        if (certainly && meet_at_large_sizes(*certainly, possible)) return report(meeting);
        if (!solver.impossible(!exact && possible && no_overflow)) return give_up("an index is not linear");
        const std::optional<Formula> refused = certain == possible ? certainly : solver.launches_where(possible);
        if (!refused) return give_up("the proof is too long");
        const char* overflow = no_overflow.is_true() ? "" : ", or an index would overflow";
        proof.conditions.refuse(*refused, clash("would") + overflow, write.access->location);
        return true;
    }

    bool meet_at_large_sizes(const Formula& launches, const Formula& meeting) {
        const Formula in_loop = facts_of(loop.known);
        Formula large = different_turns(terms, loop) && in_loop && terms.twin(in_loop, loop.boundary);
        for (const AtomId id : terms.cone(meeting)) {
            const Atom& atom = terms[id];
            const bool is_count = atom.kind == Kind::Product && atom.traits.known_at_launch() && atom.range.low >= 0;
            if (!atom.is_size() && !is_count) continue;
            // A `require` may keep some sizes small.
            Formula larger = between(Linear::of(id), large_size, larger_size) && large;
            if (solver.possible(larger)) large = std::move(larger);
        }
        return solver.possible(launches && large) && solver.impossible(!launches && large);
    }

    std::string clash(std::string_view verb) const {
        const std::string written = ir::to_text(write.access), touched = ir::to_text(other.access);
        if (!other.writes) return fmt::format("{} {} read what another point writes to {}", touched, verb, written);
        if (written == touched) return fmt::format("two points {} write the same element {}", verb, written);
        return fmt::format("two points {} write the same element, as {} and as {}", verb, written, touched);
    }

    std::string point_text(const Example& example, const Site& site, bool is_twin) {
        std::vector<AtomId> indices;
        for (const Loop* around : site.loops)
            for (const AtomId id : around->indices)
                if (id >= loop.boundary) indices.push_back(is_twin ? twin_of(id) : id);
        return values_text(terms, example, indices);
    }

    AtomId twin_of(AtomId index) { return terms.twin(Linear::of(index), loop.boundary).terms[0].atom; }

    std::string example_text(const Formula& meeting) {
        Formula inside = meeting;
        for (size_t k = 0; k < write.indices.size(); k++) inside = std::move(inside) && write.inside(k);
        std::optional<Example> example = find_example(solver, terms, inside);
        if (!example) example = find_example(solver, terms, meeting);
        if (!example) return {};
        std::vector<std::string> shared{launch_text(terms, *example)};
        for (const Loop* around : write.loops)
            if (around->boundary < loop.boundary) shared.push_back(values_text(terms, *example, around->indices));
        std::erase(shared, "");
        const std::string writer = point_text(*example, write, false), second = point_text(*example, other, true);
        const std::string points = other.writes ? fmt::format(": ({}) and ({})", writer, second)
                                                : fmt::format(": ({}) reads from ({})", second, writer);
        return shared.empty() ? points : points + " when " + join(shared);
    }

    bool report(const Formula& meeting) {
        std::string message = clash("can") + example_text(meeting);
        if (terms.traits(meeting).data) message += fmt::format("; if the data rule that out, mark {} 'unique'", name());
        return fail(race, std::move(message));
    }

    bool give_up(std::string_view reason) {
        return fail(unproved_race,
                    fmt::format("cannot show that points never meet in {}, because {}; mark {} 'unique' to "
                                "promise that they do not, or 'reduce' to combine their values",
                                ir::to_text(write.access), reason, name()));
    }

    bool fail(DiagnosticKind kind, std::string message) {
        std::vector<Note> notes;
        if (other.access->location != write.access->location)
            notes.push_back({other.access->location, other.writes ? "the other write is here" : "the read is here"});
        if (kind.name == race.name && loop.location.text() != "foreach")
            notes.push_back(
                {loop.location, "this kernel has no foreach, so all of it runs at each point that it writes"});
        proof.diagnostics.error(kind, write.access->location, std::move(message), std::move(notes));
        return false;
    }
};

bool is_trusted(const Site& site) { return site.access->access.unique || site.array()->layout == ir::Layout::View; }

bool never_race(Proof& proof, const Site& write, const Site& other) {
    if (is_trusted(write) || is_trusted(other)) return true;
    if (write.combine != ir::Combine::None && write.combine == other.combine) return true;
    const auto loops = common_loops(write, other);
    return std::all_of(loops.begin(), loops.end(), [&](const Loop* loop) {
        return !loop->parallel || RaceProof(proof, write, other, *loop).holds();
    });
}

const Loop* stage_of(const Site* site) {
    const auto stage = std::ranges::find_if(site->loops, &Loop::parallel);
    return stage == site->loops.end() ? nullptr : *stage;
}

void prove_stage(Proof& proof, std::span<const Site* const> sites) {
    if (keep_to_their_points(proof.terms, sites)) return;
    for (const Site* write : sites) {
        if (!write->writes || !never_race(proof, *write, *write)) continue;
        // One error a write is enough.
        for (const Site* other : sites)
            if ((!other->writes || other < write) && !never_race(proof, *write, *other)) break;
    }
}

} // namespace

void prove_no_races(Proof& proof) {
    for (const auto& [buffer, sites] : sites_by_buffer(proof.model)) {
        for (auto first = sites.begin(); first != sites.end();) {
            const Loop* stage = stage_of(*first);
            const auto end =
                std::find_if(first, sites.end(), [&](const Site* site) { return stage_of(site) != stage; });
            prove_stage(proof, {first, end});
            first = end;
        }
    }
}

} // namespace kgenc::prover
