#include "codegen/passes/count_turns.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/jumps.hpp"
#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"

namespace kgenc::ir {
namespace {

/// What the store adds to a signed local; 0 if it does anything else.
int64_t step_of(const Store& store) {
    constexpr int64_t longest_step = 1 << 20;
    const Var counter = scalar_of(store.target);
    const Expr& sum = store.value;
    if (!counter || counter->storage != Storage::Local || (sum->type != Type::I32 && sum->type != Type::I64) ||
        (sum->op != Op::Add && sum->op != Op::Subtract) || scalar_of(sum->operands[0]) != counter)
        return 0;
    const int64_t step = constant_value(sum->operands[1]).value_or(0);
    return step < -longest_step || step > longest_step ? 0 : sum->op == Op::Add ? step : -step;
}

/// Takes out the copy of the step that stands before each `continue`. False if one has none.
bool remove_steps(Block& block, const Store& step) {
    for (size_t k = 0; k < block.size(); k++) {
        if (auto* branch = block[k].as<If>()) {
            if (!remove_steps(branch->then, step) || !remove_steps(branch->otherwise, step)) return false;
        } else if (block[k].is<Continue>()) {
            const Store* before = k > 0 ? block[k - 1].as<Store>() : nullptr;
            if (!before || !same(before->target, step.target) || !same(before->value, step.value)) return false;
            block.erase(block.begin() + static_cast<ptrdiff_t>(--k));
        }
    }
    return true;
}

/// Null unless the statement just sets the counter.
Expr value_given(const Stmt& stmt, const Var& counter) {
    if (const auto* store = stmt.as<Store>()) return scalar_of(store->target) == counter ? store->value : Expr();
    const auto* declaration = stmt.as<Declare>();
    return declaration && declaration->variable == counter ? declaration->value : Expr();
}

class TurnCounter {
public:
    explicit TurnCounter(Statements whole) : ranges(variable_ranges(whole, {})) {}

    /// Gives whether it found any.
    bool run(Block& block) {
        Block out;
        bool found = false;
        for (size_t k = 0; k < block.size(); k++) {
            for (Block* inner : blocks_of(block[k])) found |= run(*inner);
            const bool counts = block[k].is<While>() && append_counted(out, block[k], Statements(block).subspan(k + 1));
            if (!counts) out.push_back(std::move(block[k]));
            found |= counts;
        }
        block = std::move(out);
        return found;
    }

private:
    Ranges ranges;

    /// The first value of the counter, in I64, at which the loop ends; null if the counter could wrap before that.
    Expr limit_of(const Expr& test, const Var& counter, int64_t step) {
        const bool rises = test->op == Op::Less || test->op == Op::LessEqual;
        if (test->op < Op::Less || test->op > Op::GreaterEqual || rises != (step > 0) ||
            !is_signed(test->operands[0]->type) ||
            !same(cast(Type::I64, test->operands[0]), cast(Type::I64, load(counter))))
            return {};
        const int64_t beyond = test->op == Op::LessEqual ? 1 : test->op == Op::GreaterEqual ? -1 : 0;
        const Range bound = ranges.of(test->operands[1]);
        const Wide furthest = rises ? bound.high + beyond + step - 1 : bound.low + beyond + step + 1;
        if (!is_modest(bound) || !range_of(counter->type).has(furthest)) return {};
        return cast(Type::I64, test->operands[1]) + beyond;
    }

    static bool is_modest(const Range& range) { return range.within(far_from_overflow); }

    /// `out` holds the statements before the loop.
    bool append_counted(Block& out, const Stmt& stmt, Statements after) {
        const While& loop = *stmt.as<While>();
        const Store* last = loop.body.empty() ? nullptr : loop.body.back().as<Store>();
        const int64_t step = last ? step_of(*last) : 0;
        if (step == 0 || out.empty()) return false;
        const Var counter = scalar_of(last->target);
        const Expr given = value_given(out.back(), counter), limit = limit_of(loop.condition, counter, step);
        Block body(loop.body.begin(), loop.body.end() - 1);
        if (!given || !limit || !is_modest(ranges.of(given)) || !remove_steps(body, *last)) return false;
        VarSet changing = changed_variables(body);
        const bool ends_here = out.back().is<Declare>() && !free_variables(after).contains(counter);
        if (!changing.insert(counter).second || !is_invariant(limit, changing) ||
            ((breaks_out(body) || contains<Return>(body)) && !ends_here))
            return false;

        const Expr first = is_invariant(given, changing)
                               ? cast(Type::I64, given)
                               : declare(out, counter->name + "_first", cast(Type::I64, load(counter)));
        const Expr turns = divide_up(step > 0 ? limit - first : first - limit, std::abs(step));
        const auto after_turns = [&](const Expr& count) {
            return step > 0 ? first + count * step : first - count * -step;
        };
        const Var turn = local(counter->name + "_turn", Type::I64);
        const Expr wide = after_turns(load(turn)), narrow = cast(counter->type, wide);
        substitute(body, {{counter, narrow}});
        replace_value(body, cast(Type::I64, narrow), wide);
        out.emplace_back(For{{turn, index(0), turns}, std::move(body)}, stmt.location);
        if (!ends_here) out.emplace_back(Store{load(counter), cast(counter->type, after_turns(maximum(turns, 0)))});
        return true;
    }
};

} // namespace

void count_turns(Block& block) {
    if (contains<While>(block) && TurnCounter(block).run(block)) remove_dead_code(block);
}

} // namespace kgenc::ir
