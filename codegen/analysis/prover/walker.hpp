#pragma once
#include "codegen/analysis/prover/model.hpp"
#include "codegen/analysis/prover/solver.hpp"

namespace kgenc::prover {

/// Fills in a Model by running a body once, on symbols. A scalar that a loop assigns is unknown in each turn and
/// afterwards.
class Walker {
public:
    Walker(Model& model, const ir::Block& body)
        : model(model), terms(model.terms), written(ir::written_variables(body)) {}

    void walk(const ir::Kernel& kernel);
    void walk(const ir::Function& function);

private:
    using Values = std::map<ir::Var, Linear>;
    struct Branch {
        Formula falls_through;
        Values changes;
    };

    /// A place where a While goes round again.
    struct Turn {
        const Knowledge* known;
        Values values;
    };
    struct Repetition {
        Values start, head; ///< of the integers that it assigns: before it, and as any turn begins
        std::vector<Turn> turns;
    };

    Model& model;
    Terms& terms;
    ir::VarSet written;
    Values values;
    std::vector<std::pair<ir::Var, Linear>> overwritten; ///< so that a branch can be undone
    std::map<ir::Var, std::vector<Linear>> shapes;
    std::map<ir::Var, Interval> table_ranges;
    const Knowledge* known = nullptr;
    std::vector<const Loop*> loops;
    Repetition* repetition = nullptr; ///< if the innermost loop is a While
    Solver solver{terms, truth(true)};
    int unrecorded = 0; ///< not 0 in a callee, a dimension or a Require, whose accesses are not the body's
    int call_steps = 0;

    static bool is_tracked(ir::Type type) { return type == ir::Type::Bool || ir::is_integer(type); }

    // In walk_expressions.cpp

    Linear anything(ir::Type type);
    Formula undecided();
    Formula bounded(Formula formula);
    void learn(const Formula& formula);
    template <class Action>
    auto given_that(const Formula& formula, const Action& action) {
        const Knowledge* before = known;
        learn(formula);
        auto result = action();
        known = before;
        return result;
    }
    std::vector<Linear> values_of(std::span<const ir::Expr> exprs);
    /// Notes the accesses in an expression, and gives its value if that is an integer or bool.
    Linear value(const ir::Expr& expr);
    /// A value that differs from that of an integer operation by whole periods of its type.
    Linear unwrapped(const ir::Expr& expr, ir::Type type);
    Formula test(const ir::Expr& expr);
    Linear read(const ir::Expr& expr);
    /// Whether ranges alone keep the indices inside a fixed array.
    bool plainly_within(const std::vector<Linear>& indices, const ir::Var& array) const;
    static ir::Expr fixed_element(const ir::Var& array, const std::vector<Linear>& indices);
    /// A read that strays gives 0.
    Interval element_range(const ir::Var& array, bool may_stray);
    /// Gives the indices.
    std::vector<Linear> note(const ir::Expr& access, bool writes, ir::Combine combine);
    Linear call(const ir::Expr& expr);

    // In walk_statements.cpp

    void assign(const ir::Var& variable, Linear value);
    void declare(const ir::Var& variable, Linear value);
    void forget(const ir::VarSet& variables);
    /// Each gives the condition under which the next statement runs.
    Formula run(const ir::Block& block, bool ends_turn = false);
    Formula run(const ir::Stmt& stmt);
    void run(const ir::Store& store);
    Formula demanded(const ir::Require& requirement);
    /// Leaves the variables as they were.
    Branch try_branch(const Formula& condition, const ir::Block& block);
    Formula run(const ir::If& stmt);
    static Formula either(const Formula& condition, const Formula& then, const Formula& otherwise);
    void run_loop(const ir::Stmt& stmt, const ir::Block& body);
    void run_turns(const ir::While& loop, const ir::VarSet& changed);
    void note_turn();
    /// That a counter stays on one side of where it started, if that can be shown by induction.
    std::optional<Formula> never_turns_back(const Repetition& loop, const ir::Var& counter, Wide direction);
    void run(const ir::Stmt& stmt, const ir::Reduction& reduction);
};

} // namespace kgenc::prover
