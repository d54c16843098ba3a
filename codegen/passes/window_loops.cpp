#include "codegen/passes/window_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A store that folds a term into a local, with the loops and definitions that lead to it.
struct Update {
    std::vector<Axis> axes;
    Block definitions;
    Expr target, term;
    Combine kind = Combine::None;
};

bool find_term(const Store& store, Update& update) {
    const Expr& target = update.target = store.target;
    const Expr& folded = store.value->op == Op::Cast ? store.value->operands[0] : store.value;
    if (folded->op != Op::Min && folded->op != Op::Max && (folded->op != Op::Add || !is_integer(target->type)))
        return false;
    update.kind = folded->op == Op::Add ? Combine::Sum : folded->op == Op::Min ? Combine::Min : Combine::Max;
    if (target->variable->storage != Storage::Local || target->type == Type::Bool || is_half(target->type))
        return false;
    for (const size_t side : {0, 1}) {
        const Expr& other = folded->operands[1 - side];
        update.term = cast(target->type, other);
        if (same(folded->operands[side], cast(folded->type, target)) && same(cast(folded->type, update.term), other))
            return is_integer(folded->type) ? is_integer(target->type) : folded->type == target->type;
    }
    return false;
}

/// False if the block does anything else.
bool find_updates(Statements block, Update around, std::vector<Update>& found) {
    for (const Stmt& stmt : block) {
        if (const auto* declaration = stmt.as<Declare>(); declaration && declaration->value) {
            around.definitions.push_back(stmt);
        } else if (const auto* loop = stmt.as<For>(); loop && !loop->step && trip_count(axes_of(stmt)) > 0) {
            Update inner = around;
            inner.axes.push_back(loop->axis);
            if (!find_updates(loop->body, std::move(inner), found)) return false;
        } else if (!stmt.is<Store>() || !find_term(*stmt.as<Store>(), found.emplace_back(around))) {
            return false;
        }
    }
    return true;
}

/// The loops that pick an element of the target stay loops. Empty unless two or more are left for the window.
Block as_reduction(const Update& update) {
    const Type type = update.target->type;
    const Accumulator own{local(update.target->variable->name + "_window", type), local("term", type), update.kind};
    Reduction window{.accumulators = {own},
                     .start = {Declare{own.total, identity_of(own.kind, type)}},
                     .body = update.definitions,
                     .combine = {Store{load(own.total), combined(own.kind, load(own.total), load(own.term))}}};
    window.body.emplace_back(Declare{own.term, update.term});
    remove_dead_code(window.body, {own.term});
    std::vector<Axis> picking;
    for (const Axis& axis : update.axes)
        (mentions(update.target, {axis.index}) ? picking : window.axes).push_back(axis);
    if (window.axes.size() < 2 || trip_count(window.axes) > short_sum || !touches_buffers(window.body) ||
        mentions(update.target, declared_variables(update.definitions)))
        return {};
    return clone(loop_over(
        picking, {std::move(window), Store{update.target, combined(own.kind, update.target, load(own.total))}}));
}

/// Empty if the loop must stay as it is.
Block as_reductions(const Stmt& loop) {
    std::vector<Update> updates;
    if (!find_updates(only(loop), {}, updates) || can_fault(only(loop)) || contains_op(only(loop), Op::Call)) return {};
    const VarSet totals = written_variables(only(loop));
    if (updates.size() != totals.size() || intersect(totals, declared_variables(only(loop)))) return {};
    Block out;
    for (const Update& update : updates) {
        const auto reads_total = [&](const Expr& expr) { return mentions(expr, totals); };
        Block own = as_reduction(update);
        if (own.empty() || reads_total(update.term) || contains_root(update.definitions, reads_total) ||
            std::ranges::any_of(update.target->operands, reads_total))
            return {};
        append(out, std::move(own));
    }
    // Each has its own copy of the definitions, so those must be few.
    return cost_of(out) <= 2 * cost_of(only(loop)) ? out : Block{};
}

/// Outermost first, so that a whole nest is seen at once.
void find_in(Block& block, bool is_in_points) {
    for (size_t k = 0; k < block.size(); k++) {
        Block windows = is_in_points && block[k].is<For>() ? as_reductions(block[k]) : Block{};
        if (windows.empty()) {
            for (Block* inner : blocks_of(block[k])) find_in(*inner, is_in_points || block[k].is<Foreach>());
            continue;
        }
        const auto place = block.erase(block.begin() + static_cast<ptrdiff_t>(k));
        block.insert(place, windows.begin(), windows.end());
        k += windows.size() - 1;
    }
}

} // namespace

void find_window_loops(Kernel& kernel) { find_in(kernel.body, false); }

} // namespace kgenc::ir
