#include "codegen/passes/widen_reduce.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A stage that runs `element` on every element of a buffer.
Stmt over_buffer(const Var& buffer, Callback<Block(const std::vector<Expr>&)> element) {
    Foreach stage;
    std::vector<Expr> point;
    for (const Expr& dimension : buffer->dimensions) {
        stage.axes.push_back({local("i", Type::I64), index(0), dimension});
        point.push_back(load(stage.axes.back().index));
    }
    stage.body = for_each_element(buffer, [&](const std::vector<Expr>& at) {
        std::vector<Expr> indices = point;
        indices.insert(indices.end(), at.begin(), at.end());
        return element(indices);
    });
    return stage;
}

void widen(Block& stages, const Var& narrow, Combine combine, std::vector<Var>& temps) {
    const Type type = computing_type(narrow->type);
    const Var wide = temps.emplace_back(Variable{.name = narrow->name + "_wide",
                                                 .type = type,
                                                 .storage = Storage::Buffer,
                                                 .extents = narrow->extents,
                                                 .dimensions = narrow->dimensions,
                                                 .direction = Direction::InOut});
    rewrite_stmts(stages, [&](Stmt stmt, Block& out) {
        if (auto* store = stmt.as<Store>(); store && store->combine == combine && store->target->variable == narrow) {
            ExprNode target = *store->target;
            target.variable = wide;
            target.type = type;
            *store = {make(std::move(target)), cast(type, store->value), combine};
        }
        out.push_back(std::move(stmt));
    });
    const Expr identity = identity_of(combine, type);
    stages.insert(stages.begin(), over_buffer(wide, [&](const std::vector<Expr>& at) {
                      return Block{Store{load(wide, at), identity}};
                  }));
    stages.push_back(over_buffer(narrow, [&](const std::vector<Expr>& at) {
        const Expr total = combined(combine, cast(type, load(narrow, at)), load(wide, at));
        return Block{If{unequal(load(wide, at), identity), {Store{load(narrow, at), cast(narrow->type, total)}}}};
    }));
}

/// Whether the block uses each buffer that it combines into in that one way only.
bool only_combines(Statements block) {
    std::map<Var, int> other_uses;
    for (const auto& [buffer, combine] : reduce_buffers(block))
        if (!other_uses.emplace(buffer, 0).second) return false;
    visit_exprs(block, [&](const Expr& expr) {
        if (other_uses.contains(expr->variable)) other_uses[expr->variable]++;
    });
    visit_stmts(block, [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>(); store && store->combine != Combine::None)
            other_uses[store->target->variable]--;
    });
    return std::all_of(other_uses.begin(), other_uses.end(), [](const auto& uses) { return uses.second == 0; });
}

void widen_stages(Block& block, std::vector<Var>& temps) {
    Block out;
    for (Stmt& stmt : block) {
        Block stages{std::move(stmt)};
        // The statements of one point may use a total between two that combine into it, so each is widened by itself.
        const bool is_whole = stages[0].is<Foreach>() && (!axes_of(stages[0]).empty() || only_combines(stages));
        if (is_whole || stages[0].is<Store>()) {
            for (const auto& [buffer, combine] : reduce_buffers(stages))
                if (bytes_of(buffer->type) < 4) widen(stages, buffer, combine, temps);
        } else {
            for (Block* inner : blocks_of(stages[0])) widen_stages(*inner, temps);
        }
        append(out, std::move(stages));
    }
    block = std::move(out);
}

} // namespace

std::vector<std::pair<Var, Combine>> reduce_buffers(Statements block) {
    std::vector<std::pair<Var, Combine>> found;
    visit_stmts(block, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        if (!store || store->combine == Combine::None) return;
        const std::pair entry(store->target->variable, store->combine);
        if (std::find(found.begin(), found.end(), entry) == found.end()) found.push_back(entry);
    });
    return found;
}

void widen_reduce_buffers(Kernel& kernel) { widen_stages(kernel.body, kernel.temps); }

} // namespace kgenc::ir
