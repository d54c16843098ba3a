#pragma once
// A kernel or function as the prover sees it: its accesses, each with its indices and what is known where it stands.
#include "codegen/analysis/prover/terms.hpp"

namespace kgenc::prover {

/// What is known at a place: a formula, and what is known around it. Null if nothing is.
struct Knowledge {
    Formula formula;
    const Knowledge* outer;
};
/// All of it, innermost first.
Formula facts_of(const Knowledge* known);

struct Loop {
    bool parallel = false;
    Location location;
    std::vector<AtomId> indices;      ///< none for a While
    std::vector<ir::Var> variables;   ///< that hold them
    AtomId boundary = 0;              ///< the first atom that can differ between turns
    const Knowledge* known = nullptr; ///< at the start of the body
};

/// One access to an array.
struct Site {
    ir::Expr access;
    bool writes = false;
    ir::Combine combine = ir::Combine::None;
    std::vector<Linear> indices, shape;
    const Knowledge* known = nullptr;
    std::vector<const Loop*> loops; ///< outermost first

    const ir::Var& array() const { return access->variable; }
    /// The rule for that index where it is out of range.
    ir::Border border(size_t position) const;
    Formula inside(size_t position) const { return between(indices[position], 0, shape[position] - 1); }
};

struct Model {
    explicit Model(const ir::Kernel& kernel);
    explicit Model(const ir::Function& function);
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    Terms terms;
    Formula required;        ///< by the kernel's own `require`s
    std::vector<Site> sites; ///< in the order that they run
    std::deque<Loop> loops;
    std::deque<Knowledge> knowledge;
};

} // namespace kgenc::prover
