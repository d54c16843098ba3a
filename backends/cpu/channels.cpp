#include "backends/cpu/channels.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// A channel is the index of a loop over the fields. Only inside such a loop may a value depend on the point, and the
/// point and the channel may serve for nothing but to find an element.
class Channels {
public:
    Channels(const Block& body, const Var& axis) : axis(axis), forms({axis}, body), declared(declared_variables(body)) {
        for (size_t known = SIZE_MAX; known != channels.size() + arrays.size();) {
            known = channels.size() + arrays.size();
            visit_exprs(body, [&](const Expr& expr) { note(expr); });
        }
    }

    bool is_record(const Expr& expr) const {
        return expr->op == Op::Load && is_buffer(expr->variable) && has_records(*expr->variable) &&
               expr->variable->extents.size() == 1 && expr->access.unproved == 0 &&
               expr->access.border != Border::Value && mentions(expr, {axis});
    }

    bool keep_apart(const Block& body) const {
        return fields != 0 && std::ranges::includes(declared, channels, std::less<>()) && are_apart(body, {});
    }

private:
    Var axis;
    IndexForms forms;
    VarSet declared, channels, arrays; ///< `arrays` are the locals that have an element for each channel
    int64_t fields = 0;

    void note(const Expr& expr) {
        const Var last = expr->op == Op::Load && !expr->operands.empty() ? scalar_of(expr->operands.back()) : Var();
        if (!last) return;
        if (is_record(expr)) fields = expr->variable->elements();
        if (is_record(expr) || arrays.contains(expr->variable)) channels.insert(last);
        if (channels.contains(last) && declared.contains(expr->variable)) arrays.insert(expr->variable);
    }

    bool is_apart(const Expr& expr, const Var& channel) const {
        std::span<const Expr> rest = expr->operands;
        if (is_record(expr) || arrays.contains(expr->variable)) {
            if (!channel || expr->op != Op::Load || scalar_of(rest.back()) != channel ||
                expr->variable->extents.back() != fields)
                return false;
            rest = rest.first(rest.size() - 1);
        } else if (expr->variable == axis || channels.contains(expr->variable)) {
            return false;
        }
        if (is_record(expr)) {
            const auto form = forms.of(rest.back());
            if (!form || !form->terms.contains(axis) || form->terms.at(axis) != 1 || mentions(rest.back(), channels))
                return false;
            rest = rest.first(rest.size() - 1);
        }
        return std::ranges::all_of(rest, [&](const Expr& part) { return is_apart(part, channel); });
    }

    bool is_channel_loop(const For& loop) const {
        const VarSet own = declared_variables(loop.body);
        return is_constant(loop.axis.begin, 0) && is_constant(loop.axis.end, fields) && !loop.step &&
               !jumps_out(loop.body) && std::ranges::all_of(written_variables(loop.body), [&](const Var& variable) {
                   return is_buffer(variable) || own.contains(variable) || arrays.contains(variable);
               });
    }

    bool are_apart(Statements block, const Var& channel) const {
        return std::ranges::all_of(block, [&](const Stmt& stmt) {
            if (const auto* loop = stmt.as<For>(); loop && channels.contains(loop->axis.index))
                return !channel && is_channel_loop(*loop) && are_apart(loop->body, loop->axis.index);
            const auto* store = stmt.as<Store>();
            if (store && is_buffer(store->target->variable) &&
                (!is_record(store->target) || store->combine != Combine::None))
                return false;
            return std::ranges::all_of(expressions_of(stmt),
                                       [&](const Expr* expr) { return is_apart(*expr, channel); }) &&
                   std::ranges::all_of(blocks_of(stmt), [&](const Block* inner) { return are_apart(*inner, channel); });
        });
    }
};

} // namespace

std::optional<Block> mingle_channels(const Block& body, const Var& axis, const Expr& origin,
                                     const LaneSetting& setting) {
    if (!uses_records(body)) return {};
    const Channels channels(body, axis);
    if (!channels.keep_apart(body)) return {};
    Block mingled = body;
    rewrite_exprs(mingled, [&](const Expr& expr) {
        if (!channels.is_record(expr)) return expr;
        std::vector<Expr> indices = expr->operands;
        indices.back() = cast(Type::I64, indices.back()) * setting.count + setting.lane;
        return substitute(load(expr->variable, std::move(indices)), {{axis, origin}});
    });
    return clone(std::move(mingled));
}

} // namespace kgenc::cpu
