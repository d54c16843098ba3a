#include "codegen/passes/unroll.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

Block copy_at(const For& loop, const Expr& at) {
    Block copy = clone(loop.body);
    substitute(copy, {{loop.axis.index, at}});
    return copy;
}

bool has_call(const Expr& expr) {
    return contains(expr, [](const Expr& part) { return part->op == Op::Call; });
}

/// Empty unless every index is a constant.
std::vector<int64_t> position_of(const Expr& access) {
    std::vector<int64_t> position;
    for (const Expr& at : access->operands) {
        if (!constant_value(at)) return {};
        position.push_back(at->value.integer());
    }
    return position;
}

/// Succeeds if each element is stored once, at the top level of the block, before it is read.
bool try_scalars(Block& block, const Var& array) {
    std::map<std::vector<int64_t>, Expr> elements;
    Block out;
    bool possible = true;
    const auto replace = [&](const Expr& expr) {
        if (expr->variable != array) return expr;
        const auto found = elements.find(position_of(expr));
        possible = possible && found != elements.end();
        return possible ? found->second : expr;
    };
    for (const Stmt& stmt : block) {
        const auto* declaration = stmt.as<Declare>();
        const auto* store = stmt.as<Store>();
        if (store && store->target->variable == array) {
            const std::vector<int64_t> position = position_of(store->target);
            if (position.empty() || elements.contains(position)) return false;
            elements[position] = declare(out, array->name, rewrite(store->value, replace));
        } else if (!declaration || declaration->variable != array) {
            Block copy{stmt};
            if (written_variables(copy).contains(array)) return false;
            rewrite_exprs(copy, replace);
            append(out, std::move(copy));
        }
        if (!possible) return false;
    }
    block = std::move(out);
    return true;
}

/// Joins each update of a scalar to the declaration just before it, so that an unrolled sum is one expression.
void join_updates(Block& block) {
    std::map<Var, int> uses;
    visit_exprs(block, [&](const Expr& expr) { uses[expr->variable]++; });
    Block out;
    const auto last_value = [&](const Expr& user) -> Declare* {
        auto* last = out.empty() ? nullptr : out.back().as<Declare>();
        if (!last || last->variable->rank() > 0) return nullptr;
        if (!last->value) last->value = number(last->variable->type, 0);
        int count = 0;
        visit(user, [&](const Expr& part) { count += part->variable == last->variable ? 1 : 0; });
        return count == 1 && !can_fault(last->value) && !has_call(last->value) ? last : nullptr;
    };
    for (Stmt& stmt : block) {
        auto* store = stmt.as<Store>();
        if (store && scalar_of(store->target) && !has_call(store->value)) {
            if (const Declare* term = last_value(store->value); term && uses[term->variable] == 1) {
                store->value = substitute(store->value, {{term->variable, term->value}});
                out.pop_back();
            }
            if (Declare* total = last_value(store->value); total && total->variable == store->target->variable) {
                total->value = substitute(store->value, {{total->variable, total->value}});
                uses[total->variable] -= 2;
                continue;
            }
        }
        out.push_back(std::move(stmt));
    }
    block = std::move(out);
}

} // namespace

std::vector<Block> turns_of(const For& loop) {
    std::vector<Block> turns;
    for (int64_t turn = 0; turn < trip_count({&loop.axis, 1}); turn++)
        turns.push_back(copy_at(loop, loop.axis.begin + turn));
    return turns;
}

void unroll_loops(Block& block, Callback<bool(const For&)> wanted) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        const auto* loop = stmt.as<For>();
        if (!loop || loop->step || !trip_count(axes_of(stmt)) || jumps_out(loop->body) || !wanted(*loop))
            return out.push_back(std::move(stmt));
        for (Block& turn : turns_of(*loop)) append(out, std::move(turn));
    });
}

void unroll_short_loops(Block& block, int64_t longest) {
    unroll_loops(block, [&](const For& loop) { return trip_count({&loop.axis, 1}) <= longest; });
    std::vector<Var> arrays;
    for (const Stmt& stmt : block)
        if (const auto* declaration = stmt.as<Declare>(); declaration && !declaration->variable->extents.empty())
            arrays.push_back(declaration->variable);
    for (const Var& array : arrays) try_scalars(block, array);
    join_updates(block);
}

Block in_steps(const For& loop, int64_t factor, Callback<Block(For)> step) {
    const Axis& axis = loop.axis;
    Block out;
    const Expr rest =
        declare(out, axis.index->name + "_rest", axis.begin + maximum(axis.end - axis.begin, 0) / factor * factor);
    const Var first(*axis.index), turn = local("k", axis.index->type);
    const Expr count = number(turn->type, factor);
    const For turns{.axis = {turn, number(turn->type, 0), count}, .body = copy_at(loop, first + turn), .unroll = true};
    out.emplace_back(For{{first, axis.begin, rest}, step(turns), count});
    out.emplace_back(For{{axis.index, rest, axis.end}, loop.body});
    return out;
}

} // namespace kgenc::ir
