#include "codegen/passes/store_terms.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool has_long_terms(const Stmt& stmt) {
    const auto* reduction = stmt.as<Reduction>();
    if (!reduction || reduction->axes.size() != 1) return false;
    const Axis& axis = reduction->axes[0];
    // The temp is then no larger than a buffer that the terms read.
    const auto is_row = [&](const Expr& access) {
        return access->op == Op::Load && is_buffer(access->variable) && access->variable->dimensions.size() > 1 &&
               std::ranges::count(access->indices(), axis.index, scalar_of) != 0 &&
               std::ranges::any_of(access->variable->dimensions,
                                   [&](const Expr& size) { return same(size, axis.end); });
    };
    return is_constant(axis.begin, 0) && contains_stmt(reduction->body, [&](const Stmt& inner) {
               return inner.is<Reduction>() && !trip_count(axes_of(inner)) && contains_expr(only(inner), is_row);
           });
}

} // namespace

void store_long_terms(Kernel& kernel) {
    Block out;
    for (Stmt& stmt : kernel.body) {
        if (has_long_terms(stmt)) {
            Reduction& reduction = *stmt.as<Reduction>();
            const Axis& axis = reduction.axes[0];
            Foreach terms{reduction.axes, std::move(reduction.body)};
            reduction.body.clear();
            for (const Accumulator& accumulator : reduction.accumulators) {
                const Var& term = accumulator.term;
                const Var temp = kernel.temps.emplace_back(Variable{.name = accumulator.total->name + "_terms",
                                                                    .type = term->type,
                                                                    .storage = Storage::Buffer,
                                                                    .extents = term->extents,
                                                                    .dimensions = {axis.end},
                                                                    .direction = Direction::InOut});
                const auto element = [&](std::vector<Expr> at) {
                    at.insert(at.begin(), load(axis.index));
                    return load(temp, std::move(at));
                };
                append(terms.body, for_each_element(term, [&](const std::vector<Expr>& at) {
                           return Block{Store{element(at), load(term, at)}};
                       }));
                append(reduction.body, declare_from(term, [&](const std::vector<Expr>& at) { return element(at); }));
            }
            append(out, clone({Stmt(std::move(terms), stmt.location)}));
        }
        out.push_back(std::move(stmt));
    }
    kernel.body = std::move(out);
}

} // namespace kgenc::ir
