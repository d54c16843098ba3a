#include "codegen/analysis/prover/meetings.hpp"
#include "codegen/analysis/prover/proof.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

constexpr DiagnosticKind read_before_write{"read-before-write"};

bool may_precede(Proof& proof, const Site& write, const Site& read) {
    if (&write < &read && write.indices == read.indices) return true;
    try {
        if (!proof.solver.impossible(meet_in_order(proof.terms, write, read))) return true;
        // What another point writes is a race, and is reported as one.
        const auto loops = common_loops(write, read);
        return std::any_of(loops.begin(), loops.end(), [&](const Loop* loop) {
            return loop->parallel && !read.access->access.unique &&
                   !proof.solver.impossible(meet_across_points(proof.terms, write, read, *loop));
        });
    } catch (const TooComplex&) {
        return true;
    }
}

} // namespace

void check_out_reads(Proof& proof, const std::vector<ir::Var>& arguments) {
    auto sites = sites_by_buffer(proof.model);
    for (const ir::Var& buffer : arguments) {
        if (buffer->direction != ir::Direction::Out) continue;
        for (const Site* read : sites[buffer]) {
            const auto precedes = [&](const Site* site) { return site->writes && may_precede(proof, *site, *read); };
            // What is only copied into an `out` parameter, to keep its value, is not the user's read.
            if (read->writes || read->access->text == "kept" ||
                std::any_of(sites[buffer].begin(), sites[buffer].end(), precedes))
                continue;
            if (proof.solver.impossible(facts_of(read->known))) continue;
            proof.diagnostics.error(read_before_write, read->access->location,
                                    fmt::format("{} is read before anything is written there; declare {} 'inout' to "
                                                "read what the caller put in it",
                                                ir::to_text(read->access), buffer->name));
        }
    }
}

} // namespace kgenc::prover
