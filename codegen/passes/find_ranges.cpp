#include "codegen/passes/find_ranges.hpp"

#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A range counts in I64.
Axis widened(const Axis& axis, Block& body) {
    if (axis.index->type == Type::I64) return axis;
    const Var wide = local(axis.index->name, Type::I64);
    const Expr narrow = cast(axis.index->type, load(wide));
    substitute(body, {{axis.index, narrow}});
    replace_value(body, cast(Type::I64, narrow), load(wide));
    return {wide, cast(Type::I64, axis.begin), cast(Type::I64, axis.end)};
}

bool is_plain_loop(const Stmt& stmt) {
    return stmt.is<For>() && axes_of(stmt)[0].index->type != Type::U64 && !jumps_out(stmt.as<For>()->body);
}

bool is_long(std::span<const Axis> axes) { return trip_count(axes).value_or(largest_size) > short_sum; }

/// A store that folds a term into a local, with the loops, definitions and condition that lead to it.
struct Update {
    std::vector<Axis> axes;
    Block definitions;
    Expr condition = boolean(true);
    Expr target, term;
    Combine kind = Combine::None;
};

bool find_term(const Store& store, Update& update) {
    const Expr& target = update.target = store.target;
    const Expr& folded = store.value->op == Op::Cast ? store.value->operands[0] : store.value;
    if (folded->op != Op::Min && folded->op != Op::Max && (folded->op != Op::Add || !is_integer(target->type)))
        return false;
    update.kind = folded->op == Op::Add ? Combine::Sum : folded->op == Op::Min ? Combine::Min : Combine::Max;
    // In a narrower type than the target's, the fold would cut it down.
    const bool keeps_target = folded->type == target->type || folded->type == computing_type(target->type);
    if (target->variable->storage != Storage::Local || target->type == Type::Bool || is_half(target->type) ||
        !keeps_target)
        return false;
    for (const size_t side : {0, 1}) {
        const Expr& other = folded->operands[1 - side];
        const Expr term = cast(target->type, other);
        update.term = select(update.condition, term, identity_of(update.kind, target->type));
        if (same(folded->operands[side], cast(folded->type, target)) &&
            (update.kind == Combine::Sum || same(cast(folded->type, term), other)))
            return true;
    }
    return false;
}

/// False if the block does anything else.
bool find_updates(Statements block, Update around, std::vector<Update>& found) {
    for (const Stmt& stmt : block) {
        const auto* declaration = stmt.as<Declare>();
        const auto* branch = stmt.as<If>();
        Update inner = around;
        if (declaration && declaration->value && is_constant(around.condition, 1)) {
            around.definitions.push_back(stmt);
        } else if (is_plain_loop(stmt)) {
            inner.axes.push_back(axes_of(stmt)[0]);
            if (!find_updates(stmt.as<For>()->body, std::move(inner), found)) return false;
        } else if (branch) {
            inner.condition = both(around.condition, branch->condition);
            if (!find_updates(branch->then, inner, found)) return false;
            inner.condition = both(around.condition, negation(branch->condition));
            if (!find_updates(branch->otherwise, std::move(inner), found)) return false;
        } else if (!stmt.is<Store>() || !find_term(*stmt.as<Store>(), found.emplace_back(std::move(inner)))) {
            return false;
        }
    }
    return true;
}

/// The loops that pick an element of the target stay loops. Empty unless the others make a window or a long range.
Block as_reduction(const Update& update, bool takes_long) {
    const Type type = update.target->type;
    const Accumulator own{local(update.target->variable->name + "_all", type), local("term", type), update.kind};
    Reduction range{.accumulators = {own},
                    .start = {Declare{own.total, identity_of(own.kind, type)}},
                    .body = update.definitions,
                    .combine = {Store{load(own.total), combined(own.kind, load(own.total), load(own.term))}}};
    range.body.emplace_back(Declare{own.term, update.term});
    remove_dead_code(range.body, {own.term});
    std::vector<Axis> picking;
    for (const Axis& axis : update.axes)
        if (mentions(update.target, {axis.index}))
            picking.push_back(axis);
        else
            range.axes.push_back(widened(axis, range.body));
    const bool suits = is_long(update.axes) ? takes_long && picking.empty() : range.axes.size() > 1;
    if (!suits || !touches_buffers(range.body) || mentions(update.target, declared_variables(update.definitions)))
        return {};
    return clone(loop_over(
        picking, {std::move(range), Store{update.target, combined(own.kind, update.target, load(own.total))}}));
}

/// Empty if the loop must stay as it is.
Block as_reductions(const Stmt& loop, bool takes_long) {
    std::vector<Update> updates;
    if (!find_updates(only(loop), {}, updates) || can_fault(only(loop))) return {};
    const VarSet totals = written_variables(only(loop)), changing = changed_variables(only(loop));
    if (updates.size() != totals.size() || intersect(totals, declared_variables(only(loop)))) return {};
    const auto reads_total = [&](const Expr& expr) { return mentions(expr, totals); };
    const auto is_steady = [&](const Axis& axis) {
        return is_invariant(axis.begin, changing) && is_invariant(axis.end, changing);
    };
    Block out;
    for (const Update& update : updates) {
        if (reads_total(update.term) || contains_root(update.definitions, reads_total) ||
            std::ranges::any_of(update.target->operands, reads_total) || !std::ranges::all_of(update.axes, is_steady))
            return {};
        Block own = as_reduction(update, takes_long);
        if (own.empty()) return {};
        append(out, std::move(own));
    }
    // Each has its own copy of the definitions, so those must be few.
    return cost_of(out) <= 2 * cost_of(only(loop)) + 2 * std::ssize(out) ? out : Block{};
}

/// Whether all accesses to the buffers have the index as the same subscript, which keeps the turns apart.
bool keeps_to_own(const Foreach& points, const VarSet& buffers) {
    std::set<std::pair<size_t, ptrdiff_t>> places;
    bool is_plain = true;
    visit_accesses(points.body, [&](const Expr& access, bool) {
        if (!buffers.contains(access->variable)) return;
        const auto found = std::ranges::find(access->operands, points.axes[0].index, scalar_of);
        is_plain = is_plain && found != access->operands.end() && access->access.border == Border::None;
        places.emplace(access->operands.size(), found - access->operands.begin());
    });
    return is_plain && places.size() == 1;
}

Block as_points(const Stmt& loop, const Kernel& kernel) {
    Foreach points{.body = loop.as<For>()->body};
    VarSet written = written_variables(points.body);
    for (const Var& own : declared_variables(points.body)) written.erase(own);
    if (!is_long(axes_of(loop)) || written.empty() || buffers_among(written) != written || has_ranges(points.body) ||
        contains<Require>(points.body))
        return {};
    points.axes = {widened(axes_of(loop)[0], points.body)};
    const auto is_apart = [&](const Var& buffer) { return keeps_to_own(points, with_aliases({buffer}, kernel)); };
    const bool has_steady_range = !touches_buffers(points.axes[0].begin) && !touches_buffers(points.axes[0].end);
    return has_steady_range && std::ranges::all_of(written, is_apart) ? Block{Stmt(std::move(points), loop.location)}
                                                                      : Block{};
}

/// Outermost first, so that a whole nest is seen at once.
void find_in(Block& block, const Kernel& kernel, bool takes_long) {
    Block out;
    for (Stmt& stmt : block) {
        Block ranges = is_plain_loop(stmt) ? as_reductions(stmt, takes_long) : Block{};
        if (!ranges.empty()) {
            append(out, std::move(ranges));
            continue;
        }
        if (is_plain_loop(stmt) && takes_long) ranges = as_points(stmt, kernel);
        out.push_back(std::move(ranges.empty() ? stmt : ranges[0]));
        for (Block* inner : blocks_of(out.back())) find_in(*inner, kernel, takes_long);
    }
    block = std::move(out);
}

bool has_long_loop(Statements block) {
    return contains_stmt(
        block, [](const Stmt& stmt) { return stmt.is<While>() || (stmt.is<For>() && is_long(axes_of(stmt))); });
}

void find_in_stages(Block& host, const Kernel& kernel) {
    for (Stmt& stmt : host) {
        auto* stage = stmt.as<Foreach>();
        if (!stage) {
            for (Block* inner : blocks_of(stmt)) find_in_stages(*inner, kernel);
            continue;
        }
        if (!contains<For>(stage->body)) continue;
        // A point that keeps one long loop is a thread's, which then does better to take them all.
        Block shared_out = stage->body;
        find_in(shared_out, kernel, true);
        if (has_long_loop(shared_out))
            find_in(stage->body, kernel, false);
        else
            stage->body = std::move(shared_out);
    }
}

} // namespace

void find_ranges(Kernel& kernel) { find_in_stages(kernel.body, kernel); }

} // namespace kgenc::ir
