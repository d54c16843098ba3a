#pragma once
#include "codegen/analysis/prover/terms.hpp"

namespace kgenc::prover {

/// The Requires that a kernel's proofs rest on.
class LaunchConditions {
public:
    explicit LaunchConditions(const Terms& terms) : terms(terms) {}

    /// Refuses the launches for which `formula` holds, and those whose numbers are too large to tell.
    void refuse(const Formula& formula, std::string message, Location location);
    const ir::Block& statements() const { return requirements; }

private:
    const Terms& terms;
    std::set<Formula> refused;
    ir::Block requirements;
};

} // namespace kgenc::prover
