#pragma once
// The checks that `prove_safety` makes of one kernel or function.
#include "codegen/analysis/prover/launch_conditions.hpp"
#include "codegen/analysis/prover/model.hpp"
#include "codegen/analysis/prover/solver.hpp"
#include "parser/diagnostic.hpp"

namespace kgenc::prover {

struct Proof {
    Proof(Model& model, Diagnostics& diagnostics)
        : model(model), terms(model.terms), solver(terms, model.required), conditions(terms), diagnostics(diagnostics) {
    }

    Model& model;
    Terms& terms;
    Solver solver;
    LaunchConditions conditions;
    Diagnostics& diagnostics;
};

/// Gives the `unproved` bits that the access keeps.
uint32_t prove_bounds(Proof& proof, const Site& site);

/// Reports points that meet, or refuses the launches at which they do.
void prove_no_races(Proof& proof);

/// Reports reads of an `out` buffer that no write can precede.
void check_out_reads(Proof& proof, const std::vector<ir::Var>& arguments);

std::vector<ir::InPlace> find_in_place(Proof& proof, const std::vector<ir::Var>& arguments);

} // namespace kgenc::prover
