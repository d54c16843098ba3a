// The loops over lanes that do whatever has no vector form.
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

namespace kgenc::ir {

namespace {

/// Definitions are worked out again for each lane, and a chain of them could double at every link.
constexpr int most_scalar_steps = 20000;

} // namespace

/// `is_certain` says that every active lane evaluates it, so that parts may be worked out as vectors beforehand.
Expr Vectoriser::at_lane(const Expr& expr, const Expr& lane, bool is_certain) {
    if (!varies(expr)) return scalar(expr);
    if (++scalar_steps > most_scalar_steps) throw TooWide{};
    const Var variable = scalar_of(expr);
    if (variable == setting.lane) return lane;
    if (const auto found = forms.find(variable); found != forms.end() && (!found->second.rest || !fits(expr))) {
        const auto& [base, stride, rest] = found->second;
        const Expr linear = base + lane * stride;
        return cast(expr->type, rest ? binary(Op::Add, linear, at_lane(rest, lane, false)) : linear);
    }
    // Index arithmetic is as cheap in scalars, and a load is cheaper.
    const bool is_light = is_buffer(expr->variable) || expr->type == Type::I64 || expr->op == Op::Inside ||
                          expr->op == Op::Cast || expr->op == Op::Intrinsic || expr->op == Op::Reference;
    if (!variable && (!is_certain || is_light || !fits(expr))) return operation_at_lane(expr, lane, is_certain);
    const bool has_sign = is_integer(expr->type) && needs_sign({expr});
    return extract(expr->type, name("value", vector(expr)), lane, has_sign);
}

Expr Vectoriser::operation_at_lane(const Expr& expr, const Expr& lane, bool is_certain) {
    if (expr->op == Op::Reference || expr->op == Op::Shuffle || (expr->op == Op::Intrinsic && expr->text == "slide"))
        throw TooWide{};
    if (expr->op == Op::Intrinsic && (expr->text == "each_lane" || expr->text == "between"))
        return at_lane(expr->operands[0], lane, is_certain);
    if (expr->op == Op::Intrinsic && expr->text == "at_edge")
        return extract(expr->type, read_edge(expr), lane, is_signed(expr->type));
    const bool is_lazy = short_circuits(expr->op);
    std::vector<Expr> operands;
    for (const Expr& part : expr->operands)
        operands.push_back(at_lane(part, lane, is_certain && (!is_lazy || operands.empty())));
    if (expr->op != Op::Load || !divergence.varies(expr->variable)) return with_operands(expr, std::move(operands));
    const bool has_sign = is_integer(expr->type) && needs_sign({expr});
    return extract(expr->type, load(vectors.at(expr->variable), std::move(operands)), lane, has_sign);
}

void Vectoriser::for_each_lane(Callback<Block(const Expr&)> action) {
    const Var lane = local("lane", Type::I64);
    Block body;
    append_if(body, mask ? extract(Type::Bool, mask, load(lane), true) : boolean(true), action(load(lane)));
    out->emplace_back(For{{lane, index(0), lane_count()}, std::move(body)});
}

Expr Vectoriser::lane_by_lane(const Expr& expr) {
    const Type stored = is_integer(expr->type) && bytes_of(expr->type) > bytes ? word(false) : expr->type;
    const Type element = element_of(packed(stored));
    const Var results = local("results", element, {most_lanes()});
    out->emplace_back(Declare{.variable = results, .zeroed = bool(mask)});
    for_each_lane([&](const Expr& lane) {
        const Expr value = operation_at_lane(expr, lane, true);
        return Block{Store{load(results, {lane}), is_half(stored) ? bitcast(element, value) : cast(element, value)}};
    });
    const Expr joined = routine("join", packed(stored), packed(stored), {reference(results)});
    if (stored == Type::Bool) return compare(Op::NotEqual, unpack(Type::U8, joined), word_constant(0));
    return unpack(stored, joined);
}

Expr Vectoriser::either_way(const Expr& condition, const Expr& value, Callback<Expr()> slower) {
    if (is_constant(condition, 1)) return value;
    const Expr place = load(local("either", value->type));
    out->emplace_back(Declare{.variable = place->variable, .zeroed = false});
    Block otherwise = collect(mask, [&] {
        const Expr other = slower();
        out->emplace_back(Store{place, other});
    });
    append_if(*out, condition, {Store{place, value}}, std::move(otherwise));
    return place;
}

} // namespace kgenc::ir
