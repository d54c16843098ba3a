// Indices as a scalar and a step from lane to lane. These tell contiguous accesses from gathers, and keep 64-bit
// offsets out of the vectors.
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t largest_stride = 1 << 20;
/// Differences of values within this cannot overflow.
constexpr Range modest{-(Wide{1} << 61), Wide{1} << 61};

} // namespace

std::optional<Vectoriser::Form> Vectoriser::form_of_operation(const Expr& expr, Expr* condition) {
    const Operands& operands = expr->operands;
    if (expr->op == Op::Cast) {
        const bool keeps_value = is_integer(operands[0]->type) && ranges.of(operands[0]).fits(expr->type);
        return keeps_value ? std::optional(form_of(operands[0], condition)) : std::nullopt;
    }
    if (operands.size() != 2 || expr->op < Op::Add || expr->op > Op::BitAnd) return {};
    const bool is_exact = ranges.is_exact(expr);
    if (!is_exact && (expr->type != Type::I64 || expr->op > Op::Multiply) && expr->op != Op::BitAnd) return {};
    const auto join = [&](Op op, const Expr& a, const Expr& b) {
        return is_exact ? exact(op, a, b) : binary(op, a, b);
    };
    if (expr->op == Op::Add || expr->op == Op::Subtract) {
        const Form a = form_of(operands[0], condition), b = form_of(operands[1], condition);
        return Form{join(expr->op, a.base, b.base), expr->op == Op::Add ? a.stride + b.stride : a.stride - b.stride,
                    b.rest ? binary(expr->op, a.rest ? a.rest : index(0), b.rest) : a.rest};
    }
    const bool swapped = expr->op == Op::Multiply && constant_value(operands[0]);
    const int64_t factor = constant_value(operands[swapped ? 0 : 1]).value_or(largest_stride);
    if (std::abs(factor) >= largest_stride) return {};
    const Form form = form_of(operands[swapped ? 1 : 0], condition);
    if (expr->op == Op::Multiply)
        return Form{join(Op::Multiply, form.base, index(factor)), form.stride * factor,
                    form.rest ? binary(Op::Multiply, form.rest, index(factor)) : Expr()};

    // The lanes of an aligned vector all lie in one block of an `aosoa` buffer.
    const bool is_block = expr->op == Op::Divide || (expr->op == Op::ShiftRight && factor < 20);
    const int64_t block = expr->op == Op::BitAnd               ? factor + 1
                          : is_block && expr->op != Op::Divide ? int64_t{1} << factor
                                                               : factor;
    const bool is_within = expr->op == Op::Remainder || (expr->op == Op::BitAnd && (block & factor) == 0);
    if ((!is_block && !is_within) || form.rest || form.stride != 1 || !setting.aligned.contains(scalar_of(form.base)) ||
        block <= 0 || block % most_lanes() != 0)
        return {};
    // A C compiler then sees that a vector as long as a block starts one, and its fields need no pointer each.
    if (expr->op == Op::BitAnd)
        return Form{exact(Op::BitAnd, form.base, exact(Op::BitAnd, cast(form.base->type, 0 - lane_count()), factor)),
                    1};
    return Form{exact(expr->op, form.base, factor), is_within ? 1 : 0};
}

/// Of a choice, as between a neighbour and the far end of the row, where every lane takes the first side that moves.
std::optional<Vectoriser::Form> Vectoriser::chosen_form(const Expr& choice, Expr& condition) {
    const Expr& test = choice->operands[0];
    if (touches_buffers(choice) || can_fault(choice) || !is_harmless(choice) || !is_stable(choice)) return {};
    const bool is_first = varies(choice->operands[1]);
    const Form form = form_of(choice->operands[is_first ? 1 : 2], &condition);
    if (form.rest) return {};
    condition = both(condition, negation(scalar(any_lane(is_first ? negation(test) : test))));
    return form;
}

std::optional<Vectoriser::Form> Vectoriser::piecewise_form(const Expr& expr, Expr& condition) {
    const Operands& operands = expr->operands;
    const bool is_choice =
        expr->op == Op::Select && operands[0]->op == Op::Inside && same(operands[0]->operands[0], operands[1]);
    if (!is_choice && expr->op == Op::Select && !mask) return chosen_form(expr, condition);
    const bool wraps = expr->op == Op::Modulo || expr->op == Op::Remainder;
    if (!is_choice && !wraps && expr->op != Op::Min && expr->op != Op::Max) return {};
    Expr value = operands[is_choice ? 1 : 0], bound = is_choice ? operands[0]->operands[1] : operands[1];
    if (!is_choice && !wraps && varies(bound)) std::swap(value, bound);
    if (varies(bound) || !ranges.of(value).within(modest) || bound->type == Type::U64) return {};
    Form form = form_of(value, &condition);
    if (form.rest || form.stride <= 0) return {};
    const Expr limit = cast(Type::I64, scalar(bound));
    // An index that has gone round once is linear again.
    if (const Op op = is_choice ? operands[2]->op : expr->op;
        (wraps || ((op == Op::Modulo || op == Op::Remainder) && same(operands[2], exact(op, value, bound)))) &&
        ranges.of(bound).within(modest)) {
        const Expr at = name("at", form.base), below = op == Op::Modulo ? less(at, 0) : boolean(false);
        form.base = name("wrapped", select(below, at + limit, select(less(at, limit), at, at - limit)));
    }
    const Expr last = form.base + (lane_count() - 1) * form.stride;
    condition = both(condition, expr->op == Op::Min   ? at_most(last, limit)
                                : expr->op == Op::Max ? at_least(form.base, limit)
                                                      : both(at_least(form.base, 0), less(last, limit)));
    return form;
}

Vectoriser::Form Vectoriser::form_of(const Expr& expr, Expr* condition) {
    if (!varies(expr)) return {cast(Type::I64, scalar(expr))};
    const Var variable = scalar_of(expr);
    if (variable == setting.lane) return {index(0), 1};
    if (const auto found = forms.find(variable); found != forms.end()) {
        const Form& known = found->second;
        if (!known.rest || !condition) return known;
        const Form rest = form_of(known.rest, condition);
        return {binary(Op::Add, known.base, rest.base), known.stride + rest.stride, rest.rest};
    }
    if (!variable && expr->type != Type::U64) {
        auto form = condition ? piecewise_form(expr, *condition) : std::nullopt;
        if (!form) form = form_of_operation(expr, condition);
        if (form && std::abs(form->stride) < largest_stride) return *form;
    }
    return {index(0), 0, cast(Type::I64, expr)};
}

/// Whether it gives the same value wherever it is in scope.
bool Vectoriser::is_stable(const Expr& expr) const {
    return !contains(expr, [&](const Expr& part) {
        return part->op == Op::Call || assigned.contains(part->variable) || setting.changing.contains(part->variable);
    });
}

void Vectoriser::remember_form(const Var& variable, const Expr& value) {
    constexpr int64_t largest_rest = 48;
    if (!is_signed(variable->type) || assigned.contains(variable)) return;
    Form form = form_of(value);
    // A value that its lanes hold is its own best form, unless it may turn out to be linear.
    if (form.rest && (!is_stable(form.rest) || (fits(value) && touches_buffers(form.rest)) ||
                      cost_of(Block{Evaluate{form.rest}}) > largest_rest))
        return;
    const bool is_fixed = scalar_of(form.base) && is_stable(form.base);
    if (!is_fixed && !constant_value(form.base)) form.base = declare(*out, variable->name + "_first", form.base);
    forms[variable] = form;
}

Expr Vectoriser::varying_part(const Form& form) const {
    const Expr steps = load(setting.lane) * form.stride;
    return form.rest ? binary(Op::Add, steps, form.rest) : steps;
}

/// Compares with a scalar by moving the base to its side, and clamping that to what the lanes can tell apart.
Expr Vectoriser::compare_form(Op op, const Expr& value, const Expr& bound) {
    if (!ranges.of(value).within(modest) || bound->type == Type::U64) throw TooWide{};
    const Form form = form_of(value);
    const Expr part = varying_part(form);
    const bool has_sign = needs_sign({part});
    const Range range = ranges.of(part);
    if (!range.within(modest)) throw TooWide{};
    const auto low = static_cast<int64_t>(range.low), high = static_cast<int64_t>(range.high);
    const Expr lanes = name("offsets", as(words(has_sign), vector(part)));
    const auto below = [&](const Expr& limit) {
        const Expr room = name("room", ranges.of(form.base).within(modest) ? limit - form.base
                                                                           : binary(Op::Subtract, limit, form.base));
        const auto clamped = [&](const Expr& end, int64_t top) {
            return as(words(has_sign), splat(minimum(maximum(end, low), top)));
        };
        if (Range{low, range.high + 1}.fits(word(has_sign))) return compare(Op::Less, lanes, clamped(room, high + 1));
        return meet(compare(Op::LessEqual, lanes, clamped(room - 1, high)), splat(less(low, room)));
    };
    const auto complement = [](const Expr& holds) { return apply(Op::Complement, {holds}); };
    Expr limit = cast(Type::I64, scalar(bound));
    if (!ranges.of(bound).within(modest))
        limit = minimum(maximum(limit, static_cast<int64_t>(modest.low - 1)), static_cast<int64_t>(modest.high + 1));
    if (op == Op::Less || op == Op::GreaterEqual) return op == Op::Less ? below(limit) : complement(below(limit));
    if (op == Op::LessEqual || op == Op::Greater)
        return op == Op::Greater ? complement(below(limit + 1)) : below(limit + 1);
    const Expr upper = below(op == Op::Inside ? limit : limit + 1);
    if (op == Op::Inside && ranges.of(value).low >= 0) return upper;
    const Expr within = meet(upper, complement(below(op == Op::Inside ? index(0) : limit)));
    return op == Op::NotEqual ? complement(within) : within;
}

} // namespace kgenc::ir
