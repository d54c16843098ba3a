#include "codegen/passes/serial_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

Combine kind_of(Op fold) {
    return fold == Op::Add   ? Combine::Sum
           : fold == Op::Min ? Combine::Min
           : fold == Op::Max ? Combine::Max
                             : Combine::None;
}

} // namespace

Axis widened(const Axis& axis, Block& body) {
    if (axis.index->type == Type::I64) return axis;
    const Var wide = local(axis.index->name, Type::I64);
    const Expr narrow = cast(axis.index->type, load(wide));
    substitute(body, {{axis.index, narrow}});
    replace_value(body, cast(Type::I64, narrow), load(wide));
    return {wide, cast(Type::I64, axis.begin), cast(Type::I64, axis.end)};
}

bool is_long(std::span<const Axis> axes) { return trip_count(axes).value_or(largest_size) > short_sum; }

bool has_long_loop(Statements block) {
    return contains_stmt(
        block, [](const Stmt& stmt) { return stmt.is<While>() || (stmt.is<For>() && is_long(axes_of(stmt))); });
}

Expr identity_under(Op fold, Type type) {
    if (kind_of(fold) != Combine::None) return identity_of(kind_of(fold), type);
    return cast(type, index(fold == Op::And || fold == Op::BitAnd ? -1 : 0));
}

Expr folded(Op fold, const Expr& left, const Expr& right) {
    if (kind_of(fold) != Combine::None) return combined(kind_of(fold), left, right);
    const Type type = left->type == Type::Bool ? Type::Bool : computing_type(left->type);
    return cast(left->type, binary(fold, cast(type, left), cast(type, right)));
}

Reduction fold_over(std::span<const Axis> axes, Block definitions, const Expr& term, Op fold, const std::string& name) {
    const Accumulator own{local(name, term->type), local("term", term->type), kind_of(fold)};
    Reduction range{.accumulators = {own},
                    .start = {Declare{own.total, identity_under(fold, term->type)}},
                    .body = std::move(definitions),
                    .combine = {Store{load(own.total), folded(fold, load(own.total), load(own.term))}}};
    range.body.emplace_back(Declare{own.term, term});
    remove_dead_code(range.body, {own.term});
    for (const Axis& axis : axes) range.axes.push_back(widened(axis, range.body));
    return range;
}

bool may_run_ahead(Statements block) {
    // A promise covers only the accesses that happen, and a function's loop may end only for the values that reach it.
    const auto is_unsafe = [](Statements part) {
        return contains<While>(part) ||
               contains_expr(part, [](const Expr& expr) { return expr->access.unchecked || expr->access.unique; });
    };
    return !can_fault(block) && !is_unsafe(block) &&
           std::ranges::none_of(called_functions(block), [&](const FunctionRef& function) {
               return is_unsafe(function->body) || has_long_loop(function->body);
           });
}

} // namespace kgenc::ir
