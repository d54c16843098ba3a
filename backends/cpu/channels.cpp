#include "backends/cpu/channels.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::cpu {

using namespace ir;

std::optional<OneChannel> plain_channel_along(const Block& body, const Var& axis) {
    const auto is_unsuited = [&](const Expr& expr) {
        return is_element(expr, axis) &&
               (!has_records(*expr->variable) || expr->access.unproved >> (expr->variable->dimensions.size() - 1) != 0);
    };
    return uses_records(body) && !contains_expr(body, is_unsuited) ? channel_along(body, axis) : std::nullopt;
}

std::optional<Block> mingle_channels(const Block& body, const Var& axis, const Expr& origin,
                                     const LaneSetting& setting) {
    std::optional<OneChannel> one = plain_channel_along(body, axis);
    if (!one) return {};
    rewrite_exprs(one->block, [&](const Expr& expr) {
        if (!is_element(expr, axis)) return expr;
        Operands operands = expr->operands;
        Expr& field = operands[expr->variable->dimensions.size()];
        field = field * setting.count + setting.lane;
        return substitute(with_operands(expr, std::move(operands)), {{axis, origin}});
    });
    return clone({For{.axis = one->channels, .body = std::move(one->block), .unroll = true}});
}

} // namespace kgenc::cpu
