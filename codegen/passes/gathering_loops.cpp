#include "codegen/passes/gathering_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/choosing_loops.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/serial_loops.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A store that folds a term into a local, or a branch that sets some, with what leads to it.
struct Update {
    Turns turns;
    Expr target, term;
    Op fold = Op::Add;
    const If* choice = nullptr;
};

bool is_exact_fold(Op op, Type type) {
    if (type == Type::Bool) return op == Op::And || op == Op::Or;
    return op == Op::Min || op == Op::Max ||
           (is_integer(type) && (op == Op::Add || op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor));
}

bool find_term(const Store& store, Update& update) {
    const Expr& target = update.target = store.target;
    const Expr& value = store.value->op == Op::Cast ? store.value->operands[0] : store.value;
    const Op fold = update.fold = value->op;
    // In a narrower type than the target's, the fold would cut it down.
    const bool keeps_target =
        value->type == target->type || (target->type != Type::Bool && value->type == computing_type(target->type));
    if (!is_exact_fold(fold, target->type) || target->variable->storage != Storage::Local || is_half(target->type) ||
        !keeps_target || (target->type == Type::Bool && !may_run_ahead(Block{store})))
        return false;
    for (const size_t side : {0, 1}) {
        const Expr& other = value->operands[1 - side];
        const Expr term = cast(target->type, other);
        update.term = select(update.turns.condition, term, identity_under(fold, target->type));
        if (same(value->operands[side], cast(value->type, target)) &&
            ((fold != Op::Min && fold != Op::Max) || same(cast(value->type, term), other)))
            return true;
    }
    return false;
}

bool find_updates(Statements block, Turns around, std::vector<Update>& found);

bool find_in_branch(const If& branch, const Turns& around, std::vector<Update>& found) {
    const size_t known = found.size();
    Turns then = around, otherwise = around;
    then.condition = both(around.condition, branch.condition);
    otherwise.condition = both(around.condition, negation(branch.condition));
    if (find_updates(branch.then, then, found) && find_updates(branch.otherwise, otherwise, found)) return true;
    found.resize(known);
    found.push_back({.turns = around, .choice = &branch});
    return only_sets_locals(branch);
}

/// False if the block does anything else.
bool find_updates(Statements block, Turns around, std::vector<Update>& found) {
    for (const Stmt& stmt : block) {
        if (const auto* declaration = stmt.as<Declare>(); declaration && declaration->value) {
            const Expr value = select(around.condition, declaration->value, number(declaration->value->type, 0));
            around.definitions.emplace_back(Declare{declaration->variable, value}, stmt.location);
        } else if (is_plain_loop(stmt)) {
            Turns inner = around;
            inner.axes.push_back(axes_of(stmt)[0]);
            if (!find_updates(stmt.as<For>()->body, std::move(inner), found)) return false;
        } else if (const auto* branch = stmt.as<If>()) {
            if (!find_in_branch(*branch, around, found)) return false;
        } else if (!stmt.is<Store>() || !find_term(*stmt.as<Store>(), found.emplace_back(Update{around}))) {
            return false;
        }
    }
    return true;
}

/// The loops that pick an element of the target stay loops. Empty unless the others make a window or a long range.
Block as_reduction(const Update& update, const VarSet& totals, Gathering wanted) {
    const auto reads_total = [&](const Expr& expr) { return mentions(expr, totals); };
    const Turns& turns = update.turns;
    if (reads_total(update.term) || std::ranges::any_of(update.target->operands, reads_total) ||
        mentions(update.target, declared_variables(turns.definitions)))
        return {};
    std::vector<Axis> picking, folding;
    for (const Axis& axis : turns.axes) (mentions(update.target, {axis.index}) ? picking : folding).push_back(axis);
    Reduction range =
        fold_over(folding, turns.definitions, update.term, update.fold, update.target->variable->name + "_all");
    const bool suits = is_long(turns.axes) ? wanted >= Gathering::LongFolds && picking.empty() : folding.size() > 1;
    if (!suits || !touches_buffers(range.body)) return {};
    const Expr total = load(range.accumulators[0].total);
    return clone(
        loop_over(picking, {std::move(range), Store{update.target, folded(update.fold, update.target, total)}}));
}

} // namespace

bool is_plain_loop(const Stmt& stmt) {
    return stmt.is<For>() && axes_of(stmt)[0].index->type != Type::U64 && !jumps_out(stmt.as<For>()->body);
}

Block as_reductions(const Stmt& loop, Gathering wanted) {
    std::vector<Update> updates;
    if (!find_updates(only(loop), {.condition = boolean(true)}, updates) || can_fault(only(loop))) return {};
    const VarSet totals = written_variables(only(loop)), changing = changed_variables(only(loop));
    size_t stores = 0;
    for (const Update& update : updates) stores += update.choice ? update.choice->then.size() : 1;
    if (stores != totals.size() || intersect(totals, declared_variables(only(loop)))) return {};
    const auto is_steady = [&](const Axis& axis) {
        return is_invariant(axis.begin, changing) && is_invariant(axis.end, changing);
    };
    Block out;
    int64_t cost = 0;
    for (const Update& update : updates) {
        const Turns& turns = update.turns;
        if (intersect(read_variables(turns.definitions), totals) || !std::ranges::all_of(turns.axes, is_steady) ||
            (update.choice && (wanted < Gathering::LongChoices || !is_long(turns.axes))))
            return {};
        Block own = update.choice ? as_choice(turns, *update.choice, totals) : as_reduction(update, totals, wanted);
        if (own.empty()) return {};
        cost += cost_of(update.choice ? loop_over(turns.axes, turns.definitions) : own);
        append(out, std::move(own));
    }
    // Each has its own copy of the definitions, so those must be few.
    return cost <= 2 * cost_of(only(loop)) + 2 * std::ssize(out) ? out : Block{};
}

} // namespace kgenc::ir
