#include "codegen/passes/choosing_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/serial_loops.hpp"

#include <algorithm>
#include <ranges>

namespace kgenc::ir {
namespace {

/// One turn of the axes that are left. `before` leads to `value`, and `then` is what the turn does if it is chosen.
struct Candidate {
    Block before;
    Expr value;
    Block then;

    /// Without the definitions that it does not need.
    Block outcome() const {
        Block all = before;
        append(all, then);
        remove_dead_code(all, written_variables(then));
        return all;
    }

    /// Stands for a whole range, whose chosen turn is at `position`.
    Candidate across(const Axis& axis, Reduction range, const Expr& total, const Expr& position) const {
        Block chosen = outcome();
        if (position) {
            const Var at = widened(axis, chosen).index;
            substitute(chosen, {{at, position}});
        }
        return {{std::move(range)}, total, clone(std::move(chosen))};
    }
};

Candidate last_of(const Axis& axis, const Candidate& turn) {
    if (!free_variables(turn.outcome()).contains(axis.index)) {
        Reduction any = fold_over({&axis, 1}, turn.before, turn.value, Op::Or, "found");
        const Expr found = load(any.accumulators[0].total);
        return turn.across(axis, std::move(any), found, {});
    }
    const Expr place = select(turn.value, cast(Type::I64, load(axis.index)), index(-1));
    Reduction most = fold_over({&axis, 1}, turn.before, place, Op::Max, axis.index->name + "_last");
    const Expr last = load(most.accumulators[0].total);
    return turn.across(axis, std::move(most), at_least(last, 0), last);
}

/// No value is a NaN. The position is found for floats in any case, as it settles which of two zeros is kept.
Candidate best_of(const Axis& axis, const Candidate& turn, Op fold) {
    Reduction range = fold_over({&axis, 1}, turn.before, turn.value, fold, "best");
    const Expr best = load(range.accumulators[0].total), term = load(range.accumulators[0].term);
    const Accumulator position{local("position", Type::I64), local("at", Type::I64)};
    range.accumulators[0].kind = Combine::None;
    range.accumulators.push_back(position);
    range.start.emplace_back(Declare{position.total, range.axes[0].begin});
    range.body.emplace_back(Declare{position.term, load(range.axes[0].index)});
    range.combine.clear();
    const Expr better = declare(range.combine, "better",
                                either(binary(fold == Op::Max ? Op::Greater : Op::Less, term, best),
                                       both(equal(term, best), less(position.term, position.total))));
    append(range.combine, {Store{best, select(better, term, best)},
                           Store{load(position.total), select(better, load(position.term), load(position.total))}});
    return turn.across(axis, std::move(range), best, load(position.total));
}

Block finish(const Candidate& whole, const Expr& is_chosen) {
    Block out = whole.before;
    out.emplace_back(If{is_chosen, whole.then});
    return clone(std::move(out));
}

Block as_last(const Turns& turns, const If& branch) {
    // -1 stands for no turn.
    if (std::ranges::any_of(turns.axes, [](const Axis& axis) { return constant_value(axis.begin).value_or(-1) < 0; }))
        return {};
    Candidate turn{turns.definitions, both(turns.condition, branch.condition), branch.then};
    for (const Axis& axis : turns.axes | std::views::reverse) turn = last_of(axis, turn);
    return finish(turn, turn.value);
}

/// `test` compares a term with the best so far, which is its operand at `side`.
Block as_best(const Turns& turns, const Expr& test, size_t side, Block stores, const VarSet& totals) {
    const Expr &held = test->operands[side], &term = test->operands[1 - side];
    const Type type = term->type;
    const auto keeps = std::ranges::find_if(stores, [&](const Stmt& stmt) {
        const Store& store = *stmt.as<Store>();
        const Type own = store.target->type;
        return own != Type::Bool && (type == own || type == computing_type(own)) &&
               same(cast(type, store.target), held) && same(cast(type, store.value), term);
    });
    if (keeps == stores.end() || mentions(term, totals)) return {};
    const Expr best = keeps->as<Store>()->target;
    stores.erase(keeps);
    if (intersect(read_variables(stores), totals)) return {};

    const Op fold = (side == 0) == (test->op == Op::Less) ? Op::Max : Op::Min;
    const Expr none = identity_under(fold, type);
    Candidate turn{turns.definitions, select(turns.condition, term, none), std::move(stores)};
    if (is_float(type)) {
        const Expr value = named(turn.before, "value", turn.value);
        turn.value = select(binary(fold == Op::Max ? Op::Greater : Op::Less, value, none), value, none);
    }
    for (const Axis& axis : turns.axes | std::views::reverse) turn = best_of(axis, turn, fold);
    turn.then.emplace_back(Store{best, cast(best->type, turn.value)});
    return finish(turn, binary(fold == Op::Max ? Op::Greater : Op::Less, turn.value, held));
}

} // namespace

bool only_sets_locals(const If& branch) {
    return branch.otherwise.empty() && std::ranges::all_of(branch.then, [](const Stmt& stmt) {
               const Var target = stmt.is<Store>() ? scalar_of(stmt.as<Store>()->target) : Var();
               return target && target->storage == Storage::Local;
           });
}

Block as_choice(const Turns& turns, const If& branch, const VarSet& totals) {
    if (!mentions(both(turns.condition, branch.condition), totals))
        return intersect(read_variables(branch.then), totals) ? Block{} : as_last(turns, branch);
    Turns tested = turns;
    Expr test = branch.condition;
    if (test->op == Op::And) {
        tested.condition = both(turns.condition, test->operands[0]);
        test = Expr(test->operands[1]);
    }
    if (mentions(tested.condition, totals) || (test->op != Op::Less && test->op != Op::Greater)) return {};
    return as_best(tested, test, mentions(test->operands[0], totals) ? 0 : 1, branch.then, totals);
}

} // namespace kgenc::ir
