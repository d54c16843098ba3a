#include "codegen/analysis/prover/integer_ops.hpp"
#include "codegen/analysis/prover/walker.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;
using ir::Var;

/// Calls are seen through until this many of the callees' expressions have been read.
constexpr int call_budget = 20'000;
/// A longer sum or condition is taken for data, so that time stays in proportion to the source.
constexpr size_t longest_sum = 24, largest_condition = 64;

Wide integer_of(ir::Scalar value, Type type) { return type == Type::U64 ? Wide{value.bits} : Wide{value.integer()}; }

} // namespace

Linear Walker::anything(Type type) { return is_tracked(type) ? terms.unknown(range_of(type)) : 0; }

Formula Walker::undecided() { return terms.is_set(anything(Type::Bool)); }

Formula Walker::bounded(Formula formula) {
    return formula.size() > largest_condition ? undecided() : std::move(formula);
}

void Walker::learn(const Formula& formula) {
    if (!formula.is_true()) known = &model.knowledge.emplace_back(Knowledge{formula, known});
}

std::vector<Linear> Walker::values_of(std::span<const Expr> exprs) {
    std::vector<Linear> all;
    for (const Expr& expr : exprs) all.push_back(value(expr));
    return all;
}

Linear Walker::value(const Expr& expr) {
    if (unrecorded > 0) call_steps++;
    const Type type = expr->type;
    switch (expr->op) {
    case Op::Constant: return is_tracked(type) ? integer_of(expr->value, type) : 0;
    case Op::Reference: return 0;
    case Op::Load: return read(expr);
    case Op::Call: return call(expr);
    case Op::Select: {
        const Formula condition = test(expr->operands[0]);
        const Linear then = given_that(condition, [&] { return value(expr->operands[1]); });
        return terms.choice(condition, then, given_that(!condition, [&] { return value(expr->operands[2]); }));
    }
    default: break;
    }
    if (type == Type::Bool) return terms.choice(test(expr), 1, 0);
    const auto is_integral = [](const Expr& operand) { return is_tracked(operand->type); };
    if (!is_tracked(type) || !std::all_of(expr->operands.begin(), expr->operands.end(), is_integral)) {
        values_of(expr->operands);
        return anything(type);
    }
    const Linear result = unwrapped(expr, type);
    return result.terms.size() > longest_sum ? terms.unknown(terms.range(terms.wrap(result, type)))
                                             : terms.wrap(result, type);
}

Linear Walker::unwrapped(const Expr& expr, Type type) {
    std::vector<Linear> operands;
    for (const Expr& operand : expr->operands) {
        const bool chained = is_ring_operation(expr->op) && is_ring_operation(operand->op);
        operands.push_back(chained ? unwrapped(operand, type) : value(operand));
    }
    if (expr->op == Op::Cast || expr->op == Op::Bitcast) return operands[0];
    if (expr->op == Op::Saturate)
        return terms.minimum(terms.maximum(operands[0], range_of(type).low), range_of(type).high);
    try {
        const Linear result = integer_operation(terms, expr->op, expr->operands[0]->type, operands);
        if (result.terms.size() <= 4 * longest_sum && magnitude(result.constant) < power_of_two(100)) return result;
    } catch (const TooComplex&) {
        return anything(type);
    }
    return anything(type);
}

Formula Walker::test(const Expr& expr) {
    const ir::Operands& operands = expr->operands;
    switch (expr->op) {
    case Op::Constant:
    case Op::Load:
    case Op::Call:
    case Op::Select: return terms.is_set(value(expr));
    case Op::Check: return test(operands[0]);
    case Op::Not: return !test(operands[0]);
    case Op::And:
    case Op::Or: {
        const bool both = expr->op == Op::And;
        const Formula left = test(operands[0]);
        const Formula right = given_that(both ? left : !left, [&] { return test(operands[1]); });
        return bounded(both ? left && right : left || right);
    }
    default: break;
    }
    const std::vector<Linear> sides = values_of(operands);
    if (!is_tracked(operands[0]->type)) return undecided();
    if (ir::is_comparison(expr->op)) return terms.simplified(comparison(expr->op, sides[0], sides[1]));
    return expr->op == Op::Cast ? terms.is_set(sides[0]) : undecided();
}

Linear Walker::read(const Expr& expr) {
    const Var& variable = expr->variable;
    const bool is_given = variable->storage == ir::Storage::Size || variable->storage == ir::Storage::Value;
    if (ir::scalar_of(expr)) {
        if (!is_tracked(expr->type)) return 0;
        const auto found = values.find(variable);
        return found != values.end() ? found->second : is_given ? terms.given(expr) : anything(expr->type);
    }
    std::vector<Linear> indices = note(expr, false, ir::Combine::None);
    if (!is_tracked(expr->type)) return 0;
    // A view may share its pool with one that is written.
    if (variable->storage == ir::Storage::Local || variable->layout == ir::Layout::View || written.contains(variable) ||
        expr->access.border != ir::Border::None)
        return anything(expr->type);
    if (!plainly_within(indices, variable)) return terms.element(variable, indices, element_range(variable, true));
    const Expr fixed = fixed_element(variable, indices);
    if (fixed && is_given) return terms.given(fixed);
    if (fixed && fixed->op == Op::Constant) return value(fixed);
    return terms.element(variable, std::move(indices), element_range(variable, false));
}

bool Walker::plainly_within(const std::vector<Linear>& indices, const Var& array) const {
    if (array->storage == ir::Storage::Buffer) return false;
    for (size_t k = 0; k < indices.size(); k++)
        if (!terms.range(indices[k]).within({0, array->extents[k] - 1})) return false;
    return true;
}

Expr Walker::fixed_element(const Var& array, const std::vector<Linear>& indices) {
    std::vector<Expr> constants;
    for (const Linear& index : indices) {
        if (!index.is_constant()) return {};
        constants.push_back(ir::index(static_cast<int64_t>(index.constant)));
    }
    return ir::load(array, std::move(constants));
}

Interval Walker::element_range(const Var& array, bool may_stray) {
    if (array->values.empty()) return range_of(array->type);
    const auto [found, is_new] = table_ranges.try_emplace(array, Interval{Interval::endless, -Interval::endless});
    Interval& range = found->second;
    for (size_t k = 0; is_new && k < array->values.size(); k++) {
        const Wide element = integer_of(array->values[k], array->type);
        range = {std::min(range.low, element), std::max(range.high, element)};
    }
    return may_stray ? Interval{std::min<Wide>(range.low, 0), std::max<Wide>(range.high, 0)} : range;
}

std::vector<Linear> Walker::note(const Expr& access, bool writes, ir::Combine combine) {
    const Var& array = access->variable;
    std::vector<Linear> indices = values_of(access->indices());
    if (access->operands.size() > indices.size())
        given_that(undecided(), [&] { return value(access->operands.back()); });
    if (unrecorded > 0) return indices;
    if (!shapes.contains(array)) {
        unrecorded++;
        shapes.emplace(array, values_of(ir::shape_of(*array)));
        unrecorded--;
    }
    model.sites.push_back({access, writes, combine, indices, shapes.at(array), known, loops});
    return indices;
}

Linear Walker::call(const Expr& expr) {
    const ir::Function& function = *expr->function;
    const std::vector<Linear> arguments = values_of(expr->operands);
    ir::VarSet results;
    for (size_t k = 0; k < arguments.size(); k++)
        if (function.parameters[k]->direction != ir::Direction::In) results.insert(expr->operands[k]->variable);
    forget(results);
    if (!is_tracked(function.result) || !results.empty() || call_steps > call_budget) return anything(expr->type);

    const size_t mark = overwritten.size();
    const Var result = ir::local("result", function.result);
    assign(result, anything(function.result));
    for (size_t k = 0; k < arguments.size(); k++) assign(function.parameters[k], arguments[k]);
    unrecorded++;
    run(ir::remove_returns(function.body, result));
    unrecorded--;
    overwritten.resize(mark);
    return values.at(result);
}

} // namespace kgenc::prover
