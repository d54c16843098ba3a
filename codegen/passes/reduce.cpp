#include "codegen/passes/reduce.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::ir {
namespace {

/// Terms that are added plainly before their sum joins the compensated total.
constexpr int64_t block_terms = 64;

/// Loops that are unrolled whole, so that the arrays they index stay in registers.
constexpr int64_t longest_unrolled = 16, costliest_unrolled = 1024;

Var sibling(const Var& variable, std::string_view suffix) {
    return local(variable->name + std::string(suffix), variable->type, variable->extents);
}

/// Terms come in the order of their index, so none is earlier than the position that an argmin or argmax holds.
void skip_ties(const Reduction& reduction, Block& combine) {
    const auto declares = [](const Block& block, const Var& variable, const Expr& value) {
        return std::any_of(block.begin(), block.end(), [&](const Stmt& stmt) {
            const auto* declaration = stmt.as<Declare>();
            return declaration && declaration->variable == variable && declaration->value &&
                   same(declaration->value, value);
        });
    };
    for (const Accumulator& position : reduction.accumulators) {
        if (position.kind != Combine::None || !declares(reduction.start, position.total, reduction.axes[0].begin) ||
            !declares(reduction.body, position.term, load(reduction.axes[0].index)))
            continue;
        rewrite_exprs(combine, [&](const Expr& expr) {
            const bool is_tie = expr->op == Op::And && is_constant(expr->operands[1], 0) && !can_fault(expr);
            return is_tie || same(expr, less(position.term, position.total)) ? boolean(false) : expr;
        });
    }
}

/// The body and the combining step, with a term that is used once written where it is used.
Block point_of(const Reduction& reduction, const Renaming& totals) {
    Block point = reduction.body, combine = reduction.combine;
    skip_ties(reduction, combine);
    rename(combine, totals);
    const auto* last = point.empty() ? nullptr : point.back().as<Declare>();
    if (last && last->value && reduction.accumulators.size() == 1 && reduction.accumulators[0].kind != Combine::None &&
        last->variable == reduction.accumulators[0].term && reduction.accumulators[0].total->type != Type::Bool) {
        substitute(combine, {{last->variable, last->value}});
        point.pop_back();
    }
    append(point, std::move(combine));
    return point;
}

Stmt loop(const Axis& axis, Block body, const Expr& step = {}) {
    For result{.axis = axis, .body = std::move(body), .step = is_constant(step, 1) ? Expr() : step};
    const auto trips = trip_count({&axis, 1});
    result.unroll =
        !result.step && trips && *trips <= longest_unrolled && *trips * cost_of(result.body) <= costliest_unrolled;
    return result;
}

} // namespace

Block add_compensated(const Expr& total, const Expr& error, const Expr& part) {
    Block block;
    const Expr corrected = declare(block, "corrected", binary(Op::Subtract, part, error));
    const Expr next = declare(block, "next", binary(Op::Add, total, corrected));
    // An infinite total has no error to carry, and would turn it into NaN.
    const Expr lost = binary(Op::Subtract, binary(Op::Subtract, next, total), corrected);
    block.emplace_back(Store{error, select(unary(Op::IsFinite, next), lost, number(total->type, 0))});
    block.emplace_back(Store{total, next});
    return block;
}

Block fold_point(const Reduction& reduction) {
    Block point = reduction.body;
    append(point, reduction.combine);
    return point;
}

Block loop_over(std::span<const Axis> axes, Block body) {
    for (size_t k = axes.size(); k-- > 0;) body.push_back(loop(axes[k], std::exchange(body, {})));
    return body;
}

Block for_each_element(const Var& array, Callback<Block(const std::vector<Expr>&)> element) {
    std::vector<Axis> axes;
    std::vector<Expr> indices;
    for (const int64_t extent : array->extents) {
        axes.push_back({local("e", Type::I64), index(0), index(extent)});
        indices.push_back(load(axes.back().index));
    }
    return loop_over(axes, element(indices));
}

Block declare_from(const Var& variable, Callback<Expr(const std::vector<Expr>&)> element) {
    if (variable->extents.empty()) return {Declare{variable, element({})}};
    Block block{Declare{.variable = variable, .zeroed = false}};
    append(block, for_each_element(variable, [&](const std::vector<Expr>& at) {
               return Block{Store{load(variable, at), element(at)}};
           }));
    return block;
}

Block accumulate(const Reduction& reduction, const Share& share) {
    Block out = reduction.start;
    const auto& accumulators = reduction.accumulators;
    if (std::none_of(accumulators.begin(), accumulators.end(), is_float_sum) ||
        trip_count(reduction.axes).value_or(largest_size) <= short_sum) {
        out.push_back(loop(share.items, share.run_item(point_of(reduction, {})), share.step));
        return out;
    }

    Block each_block, carry;
    Renaming parts;
    for (const Accumulator& accumulator : accumulators) {
        if (!is_float_sum(accumulator)) continue;
        const Var& total = accumulator.total;
        const Var part = sibling(total, "_part"), error = sibling(total, "_error");
        parts[total] = part;
        out.emplace_back(Declare{error});
        each_block.emplace_back(Declare{part});
        append(carry, for_each_element(total, [&](const std::vector<Expr>& at) {
                   return add_compensated(load(total, at), load(error, at), load(part, at));
               }));
    }
    const Var first = local("block", Type::I64);
    const Expr span = share.step * std::max<int64_t>(block_terms / share.terms, 1);
    const Axis items{share.items.index, load(first), minimum(first + span, share.items.end)};
    each_block.push_back(loop(items, share.run_item(point_of(reduction, parts)), share.step));
    append(each_block, std::move(carry));
    out.push_back(loop({first, share.items.begin, share.items.end}, std::move(each_block), span));
    return out;
}

Block as_one_chain(const Reduction& reduction) {
    const std::span<const Axis> axes = reduction.axes;
    Block out = accumulate(reduction, {axes.back(), index(1), 1, [](Block point) { return point; }});
    out.back() = loop_over(axes.first(axes.size() - 1), {out.back()})[0];
    return out;
}

Block merge_totals(const Reduction& reduction, Callback<Expr(const Expr&)> other) {
    Block out;
    for (const Accumulator& accumulator : reduction.accumulators) {
        append(out, declare_from(accumulator.term,
                                 [&](const std::vector<Expr>& at) { return other(load(accumulator.total, at)); }));
    }
    append(out, reduction.combine);
    return clone(std::move(out));
}

Reduction nest_reduction(const Reduction& reduction, size_t outer_axes) {
    Reduction outer = reduction, inner = reduction;
    outer.axes.resize(outer_axes);
    inner.axes.erase(inner.axes.begin(), inner.axes.begin() + static_cast<ptrdiff_t>(outer_axes));
    Renaming terms, totals;
    for (Accumulator& accumulator : outer.accumulators) {
        const Var subtotal = sibling(accumulator.total, "_" + inner.axes[0].index->name);
        totals[accumulator.total] = terms[accumulator.term] = subtotal;
        accumulator.term = subtotal;
    }
    rename(outer.combine, terms);
    outer.body = clone({std::move(inner)}, totals);
    return outer;
}

namespace {

/// Whether a small window has a weight for each place, so that no other window has a row in common with it.
bool is_weighted(const Reduction& reduction) {
    const VarSet own = indices_of(reduction.axes);
    const auto is_weight = [&](const Expr& expr) {
        return expr->op == Op::Load && std::ranges::any_of(expr->operands, [&](const Expr& at) {
                   return mentions(at, {reduction.axes[0].index}) &&
                          std::ranges::includes(own, variables_of(at), std::less<>());
               });
    };
    return trip_count(reduction.axes).value_or(largest_size) <= block_terms &&
           contains_expr(reduction.body, is_weight) && contains_op(reduction.body, Op::Multiply);
}

Block as_loops(const Reduction& reduction) {
    const std::span<const Axis> axes = reduction.axes;
    if (axes.size() == 1 || !trip_count(axes.last(1)) || is_weighted(reduction)) return as_one_chain(reduction);
    // A total for each row keeps sums accurate, and lets overlapping windows share their rows.
    Reduction rows = nest_reduction(reduction, 1);
    Reduction& row = *rows.body[0].as<Reduction>();
    // Adding to -0 changes nothing, so a compiler leaves it out.
    for (const Accumulator& sum : row.accumulators)
        for (Stmt& stmt : row.start)
            if (auto* start = stmt.as<Declare>();
                start && start->variable == sum.total && is_float_sum(sum) && sum.total->extents.empty())
                start->value = unary(Op::Negate, number(sum.total->type, 0));
    rows.body = as_loops(row);
    return as_loops(rows);
}

} // namespace

void serialise(Block& block, Callback<bool(const Stmt&)> wanted) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        if (auto* points = stmt.as<Foreach>(); points && wanted(stmt))
            append(out, loop_over(points->axes, std::move(points->body)));
        else if (const auto* reduction = stmt.as<Reduction>(); reduction && wanted(stmt))
            append(out, as_loops(*reduction));
        else
            out.push_back(std::move(stmt));
    });
}

void serialise(Block& block) {
    serialise(block, [](const Stmt&) { return true; });
}

} // namespace kgenc::ir
