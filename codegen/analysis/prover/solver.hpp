#pragma once
// Answers questions about formulas by elimination where that can, and else with isl. Each question has a budget
// counted in operations, not in time, so that a module gets the same verdicts on every machine.
#include "codegen/analysis/prover/terms.hpp"

struct isl_ctx;

namespace kgenc::prover {

class Solver {
public:
    /// The atoms' facts and `assumed` count in every answer.
    Solver(Terms& terms, Formula assumed);

    /// Whether the formula is shown to hold for some values, or for none. Past the budget, neither is. Its first parts
    /// should be those that are likeliest to decide.
    bool possible(const Formula& formula) { return decide(formula) == Answer::Yes; }
    bool impossible(const Formula& formula) { return decide(formula) == Answer::No; }

    /// A formula of what is known at launch, which holds where some values of the other atoms satisfy `formula`.
    std::optional<Formula> launches_where(const Formula& formula);

    /// How many questions were not answered by ranges or from memory.
    int questions() const { return asked; }

private:
    enum class Answer : uint8_t { No, Yes, Unknown };
    struct Release {
        void operator()(isl_ctx* context) const;
    };

    Terms& terms;
    Formula assumed;
    std::unique_ptr<isl_ctx, Release> context; ///< made for the first question that needs it
    std::map<Formula, Answer> answers;
    int asked = 0;
    int64_t savings; ///< of work

    Answer decide(const Formula& formula);
    /// Runs one question; false if it ran out of budget.
    bool within_budget(ir::Callback<void(isl_ctx*, int64_t& work)> question);
};

} // namespace kgenc::prover
