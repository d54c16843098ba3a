#pragma once
#include "codegen/analysis/prover/solver.hpp"

namespace kgenc::prover {

/// Values of sizes, by-value arguments and indices.
using Example = std::map<AtomId, Wide>;

/// The smallest values for which the formula holds without any overflow, if they can be found.
std::optional<Example> find_example(Solver& solver, const Terms& terms, const Formula& formula);

/// "i = 0, j = 2", for those of the atoms that the example has.
std::string values_text(const Terms& terms, const Example& example, const std::vector<AtomId>& atoms);
/// The same for its sizes and by-value arguments.
std::string launch_text(const Terms& terms, const Example& example);

} // namespace kgenc::prover
