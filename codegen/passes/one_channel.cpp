#include "codegen/passes/one_channel.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A channel is the index of a loop over the fields.
class Channels {
public:
    explicit Channels(Statements block) : declared(declared_variables(block)) {
        for (size_t known = SIZE_MAX; known != indices.size() + arrays.size();) {
            known = indices.size() + arrays.size();
            visit_exprs(block, Op::Load, [&](const Expr& access) { note(access); });
        }
    }

    VarSet indices, arrays; ///< `arrays` are the locals that have an element for each channel
    int64_t count = 0;

    bool are_apart(Statements block, const Var& channel = {}) const {
        return std::ranges::all_of(block, [&](const Stmt& stmt) {
            if (const auto* loop = stmt.as<For>(); loop && indices.contains(loop->axis.index))
                return !channel && is_channel_loop(*loop) && are_apart(loop->body, loop->axis.index);
            const auto* store = stmt.as<Store>();
            if (store && !declared.contains(store->target->variable) &&
                (!is_field(store->target) || !channel || scalar_of(store->target->operands.back()) != channel))
                return false;
            return !stmt.is<Transfer>() && std::ranges::all_of(expressions_of(stmt), [&](const Expr* expr) {
                return is_apart(*expr, channel);
            }) && std::ranges::all_of(blocks_of(stmt), [&](const Block* inner) { return are_apart(*inner, channel); });
        });
    }

private:
    VarSet declared;

    static bool is_field(const Expr& access) {
        return is_buffer(access->variable) && access->variable->extents.size() == 1;
    }

    void note(const Expr& access) {
        const Var last = access->operands.empty() ? Var() : scalar_of(access->indices().back());
        if (!last || !declared.contains(last)) return;
        if (is_field(access) && count == 0) count = access->variable->extents[0];
        if ((is_field(access) && access->variable->extents[0] == count) || arrays.contains(access->variable))
            indices.insert(last);
        if (indices.contains(last) && declared.contains(access->variable)) arrays.insert(access->variable);
    }

    bool is_apart(const Expr& expr, const Var& channel) const {
        if (expr->op == Op::Reference || (indices.contains(expr->variable) && expr->variable != channel)) return false;
        if (arrays.contains(expr->variable) &&
            (!channel || scalar_of(expr->operands.back()) != channel || expr->variable->extents.back() != count))
            return false;
        return std::ranges::all_of(expr->operands, [&](const Expr& part) { return is_apart(part, channel); });
    }

    bool is_channel_loop(const For& loop) const {
        const VarSet own = declared_variables(loop.body);
        return loop.axis.index->type == Type::I64 && runs_to(loop.axis, index(count)) && !loop.step &&
               !jumps_out(loop.body) && std::ranges::all_of(written_variables(loop.body), [&](const Var& variable) {
                   return is_buffer(variable) || own.contains(variable) || arrays.contains(variable);
               });
    }
};

/// Gives each of the `scalars` its first value where it is declared.
void declare_late(Block& block, const VarSet& scalars) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        const auto* store = stmt.as<Store>();
        const Var variable = store ? scalar_of(store->target) : Var();
        if (!scalars.contains(variable) || mentions(store->value, {variable})) return out.push_back(std::move(stmt));
        const auto found = std::ranges::find_if(out, [&](const Stmt& earlier) {
            return earlier.is<Declare>() && earlier.as<Declare>()->variable == variable;
        });
        if (found == out.end() || free_variables({found + 1, out.end()}).contains(variable))
            return out.push_back(std::move(stmt));
        out.erase(found);
        out.emplace_back(Declare{variable, store->value});
    });
}

/// Nothing if the block has no loop over the fields of a buffer, or if its channels meet.
std::optional<OneChannel> one_channel(Statements block) {
    const Channels channels(block);
    if (channels.count < 2 || jumps_out(block) || !channels.are_apart(block)) return {};
    OneChannel one{{local("channel", Type::I64), index(0), index(channels.count)}, {block.begin(), block.end()}};
    VarSet scalars;
    for (const Var& array : channels.arrays) {
        one.parts[array] = local(array->name, array->type, {array->extents.begin(), array->extents.end() - 1});
        if (array->extents.size() == 1) scalars.insert(one.parts[array]);
    }
    rewrite_exprs(one.block, Op::Load, [&](const Expr& access) {
        if (channels.indices.contains(access->variable)) return load(one.channels.index);
        if (!channels.arrays.contains(access->variable)) return access;
        ExprNode node = *access;
        node.variable = one.parts.at(access->variable);
        node.operands.resize(node.operands.size() - 1);
        return make(std::move(node));
    });
    rename(one.block, one.parts);
    rewrite_stmts(one.block, [&](Stmt stmt, Block& out) {
        auto* loop = stmt.as<For>();
        if (!loop || !channels.indices.contains(loop->axis.index)) return out.push_back(std::move(stmt));
        append(out, std::move(loop->body));
    });
    declare_late(one.block, scalars);
    return one;
}

class ElementFinder {
public:
    ElementFinder(const OneChannel& one, const Var& axis)
        : channels(one.channels), axis(axis), both{axis, channels.index}, forms({axis}, one.block) {}

    bool only_finds(const Expr& expr) const {
        if (!mentions(expr, both)) return true;
        if (!is_element(expr, axis))
            return !scalar_of(expr) &&
                   std::ranges::all_of(expr->operands, [&](const Expr& part) { return only_finds(part); });
        const std::span<const Expr> at = expr->indices();
        const auto pixel = forms.of(at.end()[-2]);
        return is_constant(channels.end, expr->variable->elements()) && !can_fault(expr) &&
               (expr->access.border != Border::Value || !mentions(expr->operands.back(), both)) &&
               scalar_of(at.back()) == channels.index && pixel && pixel->terms.contains(axis) &&
               pixel->terms.at(axis) == 1 && !mentions(at.end()[-2], {channels.index}) &&
               std::ranges::none_of(at.first(at.size() - 2), [&](const Expr& row) { return mentions(row, both); });
    }

private:
    Axis channels;
    Var axis;
    VarSet both;
    IndexForms forms;
};

void split_window(Stmt stmt, Block& out) {
    const Reduction& window = *stmt.as<Reduction>();
    std::optional<OneChannel> one = one_channel(only(stmt));
    const auto is_split = [&](const Accumulator& sum) {
        return sum.total->extents.size() == 1 && one->parts.contains(sum.total);
    };
    // What the channels share, such as a weight, is worked out again for each, so it must be little.
    if (!one || !std::ranges::all_of(window.accumulators, is_split) ||
        2 * cost_of(one->block) * window.accumulators[0].total->extents[0] > 3 * cost_of(only(stmt)))
        return out.push_back(std::move(stmt));
    for (const Accumulator& sum : window.accumulators) {
        out.emplace_back(Declare{.variable = sum.total, .zeroed = false});
        one->block.emplace_back(Store{load(sum.total, {load(one->channels.index)}), load(one->parts.at(sum.total))});
    }
    out.emplace_back(For{.axis = one->channels, .body = std::move(one->block), .unroll = true});
}

} // namespace

bool is_element(const Expr& expr, const Var& axis) {
    return expr->op == Op::Load && is_buffer(expr->variable) && expr->variable->layout == Layout::Aos &&
           !expr->variable->dimensions.empty() && expr->variable->extents.size() == 1 && mentions(expr, {axis});
}

std::optional<OneChannel> channel_along(Statements body, const Var& axis) {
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

void split_channels(Kernel& kernel) {
    constexpr int64_t largest_window = 128, most_channels = 4;
    const auto is_window = [](const Stmt& stmt) {
        const auto* window = stmt.as<Reduction>();
        return window && window->axes.size() > 1 && trip_count(window->axes).value_or(largest_size) <= largest_window &&
               window->accumulators[0].total->elements() > 1 &&
               window->accumulators[0].total->elements() <= most_channels && !can_fault(only(stmt));
    };
    rewrite_stmts(kernel.body, is_window, [](Stmt stmt, Block& out) { split_window(std::move(stmt), out); });
}

} // namespace kgenc::ir
