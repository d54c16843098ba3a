#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/jumps.hpp"
#include "codegen/analysis/prover/walker.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::prover {
namespace {

using ir::Expr;
using ir::Type;
using ir::Var;

/// What later ones in a block say is not kept, as every access after them would carry it all.
constexpr int most_exits = 64;

} // namespace

void Walker::walk(const ir::Kernel& kernel) {
    for (const Var& size : kernel.sizes) terms.given(ir::load(size));
    bool is_leading = true;
    for (const ir::Stmt& stmt : kernel.body) {
        const auto* requirement = stmt.as<ir::Require>();
        if (requirement == nullptr) {
            is_leading = false;
            run(stmt);
        } else if (Formula holds = demanded(*requirement); terms.traits(holds).known_at_launch()) {
            // The launch conditions stand after the leading Requires, and may rely only on those to keep from faulting.
            if (is_leading) terms.assume(holds);
            model.required = std::move(model.required) && std::move(holds);
        }
    }
}

void Walker::walk(const ir::Function& function) {
    forget({function.parameters.begin(), function.parameters.end()});
    run(function.body);
}

void Walker::assign(const Var& variable, Linear value) {
    if (!is_tracked(variable->type) || !variable->extents.empty() || variable->storage != ir::Storage::Local) return;
    const auto [place, is_new] = values.try_emplace(variable);
    if (!is_new) overwritten.emplace_back(variable, place->second);
    place->second = std::move(value);
}

void Walker::declare(const Var& variable, Linear value) {
    values.erase(variable);
    assign(variable, std::move(value));
}

void Walker::forget(const ir::VarSet& variables) {
    for (const Var& variable : variables)
        if (variable->rank() == 0) assign(variable, anything(variable->type));
}

Formula Walker::run(const ir::Block& block, bool ends_turn) {
    const Knowledge* before = known;
    Formula falls_through;
    int exits = 0;
    for (const ir::Stmt& stmt : block) {
        const Formula goes_on = run(stmt);
        if (!goes_on.is_true() && ++exits <= most_exits) learn(exits < most_exits ? goes_on : undecided());
        falls_through = std::move(falls_through) && goes_on;
    }
    if (ends_turn) note_turn();
    known = before;
    return falls_through;
}

Formula Walker::run(const ir::Stmt& stmt) {
    if (const auto* branch = stmt.as<ir::If>()) return run(*branch);
    if (const auto* declaration = stmt.as<ir::Declare>()) {
        const Var& variable = declaration->variable;
        const bool is_set = declaration->zeroed || variable->rank() > 0;
        declare(variable, declaration->value ? value(declaration->value) : is_set ? 0 : anything(variable->type));
    } else if (const auto* store = stmt.as<ir::Store>()) {
        run(*store);
    } else if (const auto* requirement = stmt.as<ir::Require>()) {
        // The launcher cannot have checked what depends on data.
        const Formula holds = demanded(*requirement);
        if (!terms.traits(holds && facts_of(known)).data) learn(holds);
    } else if (const auto* reduction = stmt.as<ir::Reduction>()) {
        run(stmt, *reduction);
    } else if (stmt.is<ir::For>() || stmt.is<ir::While>() || stmt.is<ir::Foreach>()) {
        run_loop(stmt, *ir::blocks_of(stmt)[0]);
    } else {
        for (const Expr* expr : ir::expressions_of(stmt)) value(*expr);
    }
    if (stmt.is<ir::Continue>()) note_turn();
    if (stmt.is<ir::Break>() || stmt.is<ir::Continue>() || stmt.is<ir::Return>()) return truth(false);
    return ir::contains<ir::Return>(ir::only(stmt)) ? undecided() : truth(true);
}

Formula Walker::demanded(const ir::Require& requirement) {
    // Its own accesses come before the launch is accepted, so no requirement can prove them.
    unrecorded++;
    Formula holds = test(requirement.condition);
    unrecorded--;
    return holds;
}

void Walker::run(const ir::Store& store) {
    const Linear stored = value(store.value);
    if (const Var variable = ir::scalar_of(store.target))
        assign(variable, store.combine == ir::Combine::None ? stored : anything(variable->type));
    else
        note(store.target, true, store.combine);
}

Walker::Branch Walker::try_branch(const Formula& condition, const ir::Block& block) {
    const size_t mark = overwritten.size();
    Branch branch{given_that(condition, [&] { return run(block); })};
    for (; overwritten.size() > mark; overwritten.pop_back()) {
        auto& [variable, before] = overwritten.back();
        branch.changes.emplace(variable, std::exchange(values.at(variable), std::move(before)));
    }
    return branch;
}

Formula Walker::run(const ir::If& stmt) {
    const Formula condition = test(stmt.condition);
    Branch then = try_branch(condition, stmt.then), otherwise = try_branch(!condition, stmt.otherwise);
    for (const auto& change : then.changes) otherwise.changes.emplace(change.first, values.at(change.first));
    const Formula took_then = otherwise.falls_through.is_false() ? truth(true)
                              : then.falls_through.is_false()    ? truth(false)
                                                                 : condition;
    for (const auto& [variable, second] : otherwise.changes) {
        const Linear& first = then.changes.emplace(variable, values.at(variable)).first->second;
        assign(variable, variable->type == Type::Bool
                             ? terms.choice(bounded(either(took_then, terms.is_set(first), terms.is_set(second))), 1, 0)
                             : terms.choice(took_then, first, second));
    }
    return bounded(either(condition, then.falls_through, otherwise.falls_through));
}

Formula Walker::either(const Formula& condition, const Formula& then, const Formula& otherwise) {
    if (then == otherwise) return then;
    if (then.is_true()) return condition || otherwise;
    if (otherwise.is_true()) return !condition || then;
    return (condition && then) || (!condition && otherwise);
}

void Walker::run_loop(const ir::Stmt& stmt, const ir::Block& body) {
    const Knowledge* before = known;
    const size_t depth = loops.size();
    const auto new_loop = [&] {
        return &model.loops.emplace_back(
            Loop{.parallel = stmt.is<ir::Foreach>(), .location = stmt.location, .boundary = terms.next()});
    };
    const auto enter = [&](Loop* entered) {
        entered->known = known;
        loops.push_back(entered);
    };
    Loop* loop = new_loop();
    for (const ir::Axis& axis : ir::axes_of(stmt)) {
        // A later range's bounds are read for each of the earlier indices, while other points run.
        if (!loop->indices.empty() && (ir::touches_buffers(axis.begin) || ir::touches_buffers(axis.end)))
            enter(std::exchange(loop, new_loop()));
        const Linear first = value(axis.begin), last = value(axis.end) - 1;
        if (loop->indices.empty()) loop->boundary = terms.next();
        const Linear index = Linear::of(loop->indices.emplace_back(terms.index(axis.index->name, first, last)));
        loop->variables.push_back(axis.index);
        declare(axis.index, index);
        learn(between(index, first, last));
    }
    enter(loop);
    const ir::VarSet changed = ir::written_variables(body);
    Repetition* const outer = std::exchange(repetition, nullptr);
    if (const auto* repeat = stmt.as<ir::While>()) {
        run_turns(*repeat, changed);
    } else {
        forget(changed);
        // Whether a turn happens at all then depends on the earlier ones.
        if (ir::breaks_out(body) || ir::contains<ir::Return>(body)) learn(undecided());
        run(body);
    }
    repetition = outer;
    forget(changed);
    loops.resize(depth);
    known = before;
}

void Walker::run_turns(const ir::While& loop, const ir::VarSet& changed) {
    Repetition turns;
    for (const Var& variable : changed)
        if (ir::is_integer(variable->type) && values.contains(variable) && unrecorded == 0)
            turns.start.emplace(variable, values.at(variable));
    forget(changed);
    for (const auto& entry : turns.start) turns.head.emplace(entry.first, values.at(entry.first));
    // The accesses in the body will read this only once it is filled in.
    Knowledge& invariant = model.knowledge.emplace_back(Knowledge{undecided(), known});
    known = &invariant;
    learn(test(loop.condition));
    repetition = &turns;
    run(loop.body, true);
    for (const auto& entry : turns.start)
        for (const Wide direction : {1, -1})
            if (const auto kept = never_turns_back(turns, entry.first, direction))
                invariant.formula = std::move(invariant.formula) && *kept;
}

void Walker::note_turn() {
    if (repetition == nullptr || unrecorded > 0) return;
    Turn& turn = repetition->turns.emplace_back(Turn{known});
    for (const auto& entry : repetition->start) turn.values.emplace(entry.first, values.at(entry.first));
}

std::optional<Formula> Walker::never_turns_back(const Repetition& loop, const Var& counter, Wide direction) {
    const auto beyond_start = [&](const Values& now) {
        return at_least((now.at(counter) - loop.start.at(counter)) * direction, 0);
    };
    const Formula assumed = beyond_start(loop.head);
    for (const Turn& turn : loop.turns)
        if (!solver.impossible(!beyond_start(turn.values) && assumed && facts_of(turn.known))) return {};
    return assumed;
}

void Walker::run(const ir::Stmt& stmt, const ir::Reduction& reduction) {
    run(reduction.start);
    ir::VarSet parts = ir::written_variables(reduction.combine);
    for (const ir::Accumulator& accumulator : reduction.accumulators)
        parts.insert({accumulator.total, accumulator.term});
    forget(parts);
    run_loop(stmt, reduction.body);
    // It also merges partial totals, so it knows nothing of the axes or the terms.
    forget(parts);
    given_that(undecided(), [&] { return run(reduction.combine); });
    forget(parts);
}

} // namespace kgenc::prover
