#include "backends/cpu/channels.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// Whether the point and the channel serve for nothing but to find an element of a record.
class ElementFinder {
public:
    ElementFinder(const OneChannel& one, const Var& axis)
        : one(one), axis(axis), both{axis, one.channels.index}, forms({axis}, one.block) {}

    bool only_finds(const Expr& expr) const {
        if (!mentions(expr, both)) return true;
        if (!is_element(expr, axis))
            return !scalar_of(expr) &&
                   std::ranges::all_of(expr->operands, [&](const Expr& part) { return only_finds(part); });
        const std::span<const Expr> at = expr->indices();
        const auto pixel = forms.of(at.end()[-2]);
        return is_constant(one.channels.end, expr->variable->elements()) &&
               expr->access.unproved >> (at.size() - 2) == 0 && !can_fault(expr) &&
               (expr->access.border != Border::Value || !mentions(expr->operands.back(), both)) &&
               scalar_of(at.back()) == one.channels.index && pixel && pixel->terms.contains(axis) &&
               pixel->terms.at(axis) == 1 && !mentions(at.end()[-2], {one.channels.index}) &&
               std::ranges::none_of(at.first(at.size() - 2), [&](const Expr& row) { return mentions(row, both); });
    }

private:
    const OneChannel& one;
    Var axis;
    VarSet both;
    IndexForms forms;
};

} // namespace

bool is_element(const Expr& expr, const Var& axis) {
    return expr->op == Op::Load && is_buffer(expr->variable) && has_records(*expr->variable) &&
           expr->variable->extents.size() == 1 && mentions(expr, {axis});
}

std::optional<OneChannel> channel_along(const Block& body, const Var& axis) {
    if (!uses_records(body)) return {};
    std::optional<OneChannel> one = one_channel(body);
    if (!one) return {};
    const ElementFinder finder(*one, axis);
    const auto stores_elsewhere = [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        return store && is_buffer(store->target->variable) &&
               (!is_element(store->target, axis) || store->combine != Combine::None);
    };
    if (contains_stmt(one->block, stores_elsewhere) ||
        contains_root(one->block, [&](const Expr& root) { return !finder.only_finds(root); }))
        return {};
    return one;
}

std::optional<Block> mingle_channels(const Block& body, const Var& axis, const Expr& origin,
                                     const LaneSetting& setting) {
    std::optional<OneChannel> one = channel_along(body, axis);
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
