#include "codegen/passes/sorting_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/small_arrays.hpp"
#include "codegen/passes/unroll.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t longest_written_out = 32, costliest_written_out = 2048;

/// The integer scalars that have one value wherever the statement being written stands.
using Counts = Substitution;

bool is_short_loop(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    return loop && !loop->step && trip_count(axes_of(stmt)).value_or(largest_size) <= longest_written_out &&
           !jumps_out(loop->body);
}

bool picks_element(Statements block, const VarSet& subscripts) {
    return contains_expr(block, [&](const Expr& expr) {
        return is_small_array(expr->variable) &&
               std::ranges::any_of(expr->operands, [&](const Expr& at) { return mentions(at, subscripts); });
    });
}

/// What would be a constant in each turn, and is not yet.
VarSet unsettled_in(const For& loop, const Counts& counts) {
    VarSet unsettled = written_variables(loop.body);
    std::erase_if(unsettled, [&](const Var& variable) { return !counts.contains(variable); });
    visit_stmts(loop.body, [&](const Stmt& inner) {
        for (const Axis& axis : axes_of(inner))
            if (!trip_count({&axis, 1})) unsettled.insert(axis.index);
    });
    return unsettled;
}

void note(const Stmt& stmt, Counts& counts) {
    for (const Var& changed : changed_variables(only(stmt))) counts.erase(changed);
    const auto* declaration = stmt.as<Declare>();
    const auto* store = stmt.as<Store>();
    const Var variable = declaration ? declaration->variable : store ? scalar_of(store->target) : Var();
    if (!variable || variable->storage != Storage::Local || variable->rank() > 0 || !is_integer(variable->type)) return;
    const Expr value = store                                        ? store->value
                       : declaration->value || !declaration->zeroed ? declaration->value
                                                                    : number(variable->type, 0);
    if (value && constant_value(value)) counts[variable] = value;
}

/// With what `counts` knows put in, but for the variables that it changes while it runs.
Stmt settled(Stmt stmt, Counts counts) {
    if (auto* store = stmt.as<Store>(); store && !contains_op(only(stmt), Op::Call)) {
        store->value = substitute(store->value, counts);
        if (!scalar_of(store->target)) store->target = substitute(store->target, counts);
        return stmt;
    }
    for (const Var& changed : changed_variables(only(stmt))) counts.erase(changed);
    Block block{std::move(stmt)};
    substitute(block, counts);
    return std::move(block[0]);
}

/// False if a subscript or a bound stays unknown, or the nest grows too long.
bool write_out(const Stmt& given, Counts& counts, Block& out, int64_t& budget) {
    Stmt stmt = settled(given, counts);
    if (is_short_loop(stmt) && !unsettled_in(*stmt.as<For>(), counts).empty()) {
        for (const Block& turn : turns_of(*stmt.as<For>()))
            for (const Stmt& inner : turn)
                if (!write_out(inner, counts, out, budget)) return false;
        return true;
    }
    budget -= 1 + cost_of(only(stmt));
    const VarSet changed = written_variables(only(stmt));
    const auto is_lost = [&](const auto& count) {
        return changed.contains(count.first) && picks_element(only(stmt), {count.first});
    };
    if (budget < 0 || contains_open_loop(only(stmt)) || std::ranges::any_of(counts, is_lost)) return false;
    note(stmt, counts);
    out.push_back(std::move(stmt));
    return true;
}

bool unroll_in(Block& block) {
    Counts counts;
    Block out;
    bool found = false;
    for (Stmt& stmt : block) {
        if (is_short_loop(stmt) && !contains<Foreach>(only(stmt)) &&
            picks_element(only(stmt), unsettled_in(*stmt.as<For>(), counts))) {
            Block turns;
            int64_t budget = costliest_written_out;
            if (Counts after = counts; write_out(stmt, after, turns, budget)) {
                append(out, std::move(turns));
                counts = std::move(after);
                found = true;
                continue;
            }
        }
        for (Block* inner : blocks_of(stmt)) found |= unroll_in(*inner);
        note(stmt, counts);
        out.push_back(std::move(stmt));
    }
    block = std::move(out);
    return found;
}

/// The local element that a side of a comparison is, widened or not; else null.
Expr compared_element(const Expr& side) {
    const bool is_widened = side->op == Op::Cast && side->type == computing_type(side->operands[0]->type);
    const Expr& element = is_widened ? side->operands[0] : side;
    const auto is_plain = [](const Expr& at) {
        return !contains(at, [](const Expr& part) {
            return part->op == Op::Call || (part->variable && part->variable->rank() > 0);
        });
    };
    const bool suits = element->op == Op::Load && element->variable->storage == Storage::Local &&
                       is_integer(element->type) && !can_fault(element) &&
                       std::ranges::all_of(element->operands, is_plain);
    return suits ? element : Expr();
}

bool swaps(const Block& block, const Expr& a, const Expr& b) {
    if (block.size() != 3) return false;
    const auto* held = block[0].as<Declare>();
    const auto *first = block[1].as<Store>(), *second = block[2].as<Store>();
    return held && held->value && first && second && same(held->value, a) && same(first->target, a) &&
           same(first->value, b) && same(second->target, b) && scalar_of(second->value) == held->variable;
}

/// Empty unless the branch puts two elements in order.
Block as_extremes(const If& branch) {
    const Expr& test = branch.condition;
    if (test->op < Op::Less || test->op > Op::GreaterEqual || !branch.otherwise.empty()) return {};
    Expr low = compared_element(test->operands[0]), high = compared_element(test->operands[1]);
    if (!low || !high || !(swaps(branch.then, low, high) || swaps(branch.then, high, low))) return {};
    // One may be the other's subscript.
    const auto names = [](const Expr& element, const Expr& other) {
        return scalar_of(other) && mentions(element, {other->variable});
    };
    if (names(low, high) || names(high, low)) return {};
    if (test->op <= Op::LessEqual) std::swap(low, high);
    const auto extreme = [&](Op op) { return cast(low->type, binary(op, test->operands[0], test->operands[1])); };
    Block out;
    const Expr least = declare(out, "least", extreme(Op::Min));
    append(out, {Store{high, extreme(Op::Max)}, Store{low, least}});
    return out;
}

/// Empty unless the branch only raises or lowers a local to what it compares that with.
Block as_extreme(const If& branch) {
    const Expr& test = branch.condition;
    const Store* store = branch.then[0].as<Store>();
    if (!store || test->op < Op::Less || test->op > Op::GreaterEqual || !branch.otherwise.empty() ||
        test->contents.call || can_fault(test))
        return {};
    for (const size_t side : {0, 1}) {
        const Expr own = compared_element(test->operands[side]);
        if (!own || !same(own, store->target) ||
            !same(cast(test->operands[side]->type, store->value), test->operands[1 - side]))
            continue;
        const Op op = (side == 0) == (test->op <= Op::LessEqual) ? Op::Max : Op::Min;
        return {Store{own, binary(op, own, store->value)}};
    }
    return {};
}

} // namespace

void unroll_counting_loops(Block& block) {
    const auto is_element = [](const Expr& expr) { return expr->op == Op::Load && is_small_array(expr->variable); };
    if (!contains_expr(block, is_element) || !unroll_in(block)) return;
    rewrite_exprs(block, [&](const Expr& expr) {
        if (!is_element(expr) || expr->access.unproved == 0) return expr;
        ExprNode node = *expr;
        for (size_t k = 0; k < node.operands.size(); k++)
            if (is_plainly_inside(node.operands[k], index(node.variable->extents[k]), {}))
                node.access.unproved &= ~(1U << k);
        return make(std::move(node));
    });
    simplify(block);
    remove_dead_code(block);
}

void order_without_branches(Block& block) {
    const auto is_short = [](const Stmt& stmt) {
        return stmt.is<If>() && (stmt.as<If>()->then.size() == 1 || stmt.as<If>()->then.size() == 3);
    };
    rewrite_stmts(block, is_short, [](Stmt&& stmt, Block& out) {
        const If& branch = *stmt.as<If>();
        Block plain = branch.then.size() == 1 ? as_extreme(branch) : as_extremes(branch);
        for (Stmt& each : plain) each.location = stmt.location;
        append(out, plain.empty() ? Block{std::move(stmt)} : std::move(plain));
    });
}

} // namespace kgenc::ir
