#include "codegen/passes/gather_combines.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

/// One store for each element that a point combines into; none unless the body writes no buffer in another way.
std::vector<Store> combining_stores(const Block& body) {
    const VarSet own = changed_variables(body);
    std::vector<Store> stores;
    bool is_simple = !contains<Foreach>(body) && !contains_stmt(body, [](const Stmt& stmt) {
        return !trip_count(axes_of(stmt)) && !stmt.is<Reduction>() && touches_buffers(only(stmt));
    });
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        if (!store || !is_buffer(store->target->variable)) return;
        is_simple = is_simple && store->combine != Combine::None && !is_checked(*store->target) &&
                    std::ranges::all_of(store->target->operands, [&](const Expr& at) { return is_invariant(at, own); });
        if (std::ranges::none_of(stores, [&](const Store& other) {
                return same(other.target, store->target) && other.combine == store->combine;
            }))
            stores.push_back(*store);
    });
    return is_simple ? stores : std::vector<Store>{};
}

/// Whether every store has the axis as one and the same index, so that no two of its values meet.
bool keeps_apart(const Var& axis, std::span<const Store> stores) {
    return std::ranges::all_of(stores, [&](const Store& store) {
        const Operands& indices = store.target->operands;
        const auto at = std::ranges::find(indices, axis, scalar_of);
        return at != indices.end() && std::ranges::all_of(stores, [&](const Store& other) {
                   return other.target->variable != store.target->variable ||
                          same(other.target->operands[at - indices.begin()], *at);
               });
    });
}

} // namespace

void gather_combines(Foreach& stage) {
    const std::vector<Store> stores = combining_stores(stage.body);
    if (stores.empty()) return;
    Foreach outer;
    Reduction reduction;
    for (const Axis& axis : stage.axes) {
        const bool is_used =
            std::ranges::any_of(stores, [&](const Store& store) { return mentions(store.target, {axis.index}); });
        if (is_used && !keeps_apart(axis.index, stores)) return;
        (is_used ? outer.axes : reduction.axes).push_back(axis);
    }
    if (reduction.axes.empty()) return;

    Block after, body = stage.body;
    for (const Store& store : stores) {
        const Variable& buffer = *store.target->variable;
        const Var total = local(buffer.name + "_total", buffer.type), term = local(buffer.name + "_term", buffer.type);
        const Expr identity = identity_of(store.combine, buffer.type);
        reduction.accumulators.push_back({total, term, store.combine});
        reduction.start.emplace_back(Declare{total, identity});
        reduction.body.emplace_back(Declare{term, identity});
        reduction.combine.emplace_back(Store{load(total), combined(store.combine, load(total), load(term))});
        rewrite_stmts(body, [&](Stmt stmt, Block& out) {
            if (auto* own = stmt.as<Store>(); own && own->combine == store.combine && same(own->target, store.target))
                *own = {load(term), combined(store.combine, load(term), own->value)};
            out.push_back(std::move(stmt));
        });
        // An element that no point reached keeps its very bits, and need not exist.
        const Expr& element = store.target;
        after.emplace_back(
            If{unequal(total, identity), {Store{element, combined(store.combine, element, load(total))}}});
    }
    append(reduction.body, std::move(body));
    outer.body = {std::move(reduction)};
    append(outer.body, std::move(after));
    stage = std::move(outer);
}

Block part_combines(const Foreach& stage) {
    constexpr size_t most_parts = 3;
    const auto gathers = [](Foreach own) {
        const size_t axes = own.axes.size();
        gather_combines(own);
        return own.axes.size() < axes;
    };
    const VarSet buffers = buffers_among(written_variables(stage.body));
    if (buffers.size() < 2 || buffers.size() > most_parts || combining_stores(stage.body).empty() || gathers(stage))
        return {};
    Block parts;
    for (const Var& buffer : buffers) {
        Foreach part = stage;
        rewrite_stmts(part.body, [&](Stmt stmt, Block& out) {
            const auto* store = stmt.as<Store>();
            // Its value may change a local, through a call.
            if (store && store->combine != Combine::None && store->target->variable != buffer)
                stmt.node = Evaluate{store->value};
            out.push_back(std::move(stmt));
        });
        remove_dead_code(part.body);
        if (!gathers(part)) return {};
        append(parts, clone({std::move(part)}));
    }
    return parts;
}

} // namespace kgenc::ir
