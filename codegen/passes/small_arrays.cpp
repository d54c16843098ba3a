#include "codegen/passes/small_arrays.hpp"

#include "codegen/analysis/effects.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t small_array_elements = 64, short_loop_trips = 32;
/// Bounds what one loop or one call grows to.
constexpr int64_t costliest_expansion = 4096;

bool subscripts_small_array(const For& loop) {
    return contains_expr(loop.body, [&](const Expr& expr) {
        return is_small_array(expr->variable) && mentions(expr, {loop.axis.index});
    });
}

} // namespace

bool is_small_array(const Var& variable) {
    return variable && !is_buffer(variable) && !variable->extents.empty() &&
           variable->elements() <= small_array_elements;
}

void unroll_over_small_arrays(Block& block) {
    rewrite_stmts(block, [](Stmt stmt, Block& out) {
        if (auto* loop = stmt.as<For>(); loop && !loop->unroll && !loop->step) {
            const auto trips = trip_count({&loop->axis, 1});
            loop->unroll = trips && *trips <= short_loop_trips && subscripts_small_array(*loop) &&
                           cost_of(only(stmt)) <= costliest_expansion;
        }
        out.push_back(std::move(stmt));
    });
}

bool is_worth_inlining(const Function& function) {
    return std::ranges::any_of(function.parameters, is_small_array) && cost_of(function.body) <= costliest_expansion;
}

} // namespace kgenc::ir
