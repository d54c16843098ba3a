#include "codegen/analysis/assignment.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

/// Runs a block on constants alone, going through each turn of its constant loops.
class AssignmentTracker {
public:
    explicit AssignmentTracker(Var local) : local(std::move(local)), unset(this->local->elements(), true) {}

    bool sets_whole(Statements block) { return run(block) && left == 0; }

private:
    Var local;
    std::vector<bool> unset;
    int64_t left = std::ssize(unset);
    int64_t steps = 100'000;
    Substitution constants;

    std::optional<int64_t> value_of(const Expr& expr) const { return constant_value(substitute(expr, constants)); }

    std::optional<size_t> position_of(const Expr& access) const {
        if (access->op != Op::Load) return {};
        int64_t position = 0;
        for (size_t k = 0; k < local->extents.size(); k++) {
            const int64_t at = value_of(access->operands[k]).value_or(-1);
            if (at < 0 || at >= local->extents[k]) return {};
            position = position * local->extents[k] + at;
        }
        return position;
    }

    bool reads_unset(const Expr& expr) const {
        return contains(expr, [&](const Expr& part) {
            if (part->variable != local) return false;
            const auto position = position_of(part);
            return !position || unset[*position];
        });
    }

    /// A call that writes is the whole value of its statement, and no other argument refers to what it writes.
    bool is_given_out(const Expr& call) const {
        for (size_t k = 0; call->op == Op::Call && k < call->operands.size(); k++)
            if (call->operands[k]->variable == local && call->function->parameters[k]->direction == Direction::Out)
                return true;
        return false;
    }

    /// Each is false if the local's old value may matter.
    bool run(Statements block) {
        return std::ranges::all_of(block, [&](const Stmt& stmt) { return left == 0 || (steps-- > 0 && run(stmt)); });
    }

    bool run(const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        const bool stores = store && store->target->variable == local;
        for (const Expr* root : expressions_of(stmt)) {
            if (is_given_out(*root)) {
                left = 0;
                return true;
            }
            const auto read = stores && root == &store->target ? (*root)->indices() : std::span(root, 1);
            if (std::ranges::any_of(read, [&](const Expr& expr) { return reads_unset(expr); })) return false;
        }
        if (const auto position = stores ? position_of(store->target) : std::nullopt; position && unset[*position]) {
            unset[*position] = false;
            left--;
        }
        if (const auto* branch = stmt.as<If>()) return run(*branch);
        if (const auto* loop = stmt.as<For>(); loop && !jumps_out(loop->body))
            if (const auto begin = value_of(loop->axis.begin), end = value_of(loop->axis.end); begin && end)
                return run_turns(*loop, *begin, *end);
        return !stmt.is<Return>() && std::ranges::all_of(blocks_of(stmt), [&](const Block* inner) {
            return AssignmentTracker(*this).run_within(*inner, steps);
        });
    }

    bool run_within(Statements block, int64_t& outer_steps) {
        const bool holds = run(block);
        outer_steps = steps - std::ssize(unset) / 64;
        return holds;
    }

    bool run(const If& branch) {
        if (const auto known = value_of(branch.condition)) return run(*known != 0 ? branch.then : branch.otherwise);
        AssignmentTracker other = *this;
        if (!other.run_within(branch.otherwise, steps) || !run(branch.then)) return false;
        if (other.left == 0) return true;
        for (size_t k = 0; k < unset.size(); k++) unset[k] = other.unset[k] || (left > 0 && unset[k]);
        left = std::ranges::count(unset, true);
        steps -= std::ssize(unset);
        return true;
    }

    bool run_turns(const For& loop, int64_t begin, int64_t end) {
        if (!contains<Return>(loop.body) && !free_variables(loop.body).contains(local)) return true;
        for (int64_t turn = begin; turn < end && left > 0; turn++) {
            constants[loop.axis.index] = number(loop.axis.index->type, turn);
            if (!run(loop.body)) return false;
        }
        constants.erase(loop.axis.index);
        return true;
    }
};

} // namespace

bool sets_whole(Statements block, const Var& local) { return AssignmentTracker(local).sets_whole(block); }

} // namespace kgenc::ir
