#pragma once
// Most of the prover's convex problems are small, and their factors are 1 or -1. Fourier-Motzkin elimination settles
// those in a fraction of the time that isl takes to set one up.
#include "codegen/analysis/prover/formula.hpp"

namespace kgenc::prover {

/// Whether some integers leave no row negative. Null where elimination cannot tell. `point` has a value for each atom
/// that the rows may name: it is tried first, and holds such integers if there are any.
std::optional<bool> has_solution(std::span<const Linear> rows, std::vector<Wide>& point);

} // namespace kgenc::prover
