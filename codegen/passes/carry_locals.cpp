#include "codegen/passes/carry_locals.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The buffer that holds a local of every point, and copies between the two.
struct Carrier {
    Var buffer;
    std::vector<Expr> point;

    Expr element(const std::vector<Expr>& at) const {
        std::vector<Expr> indices = point;
        indices.insert(indices.end(), at.begin(), at.end());
        return load(buffer, std::move(indices));
    }
    Block fetch(const Var& variable) const {
        return declare_from(variable, [&](const std::vector<Expr>& at) { return element(at); });
    }
    Block save(const Var& variable) const {
        return for_each_element(variable, [&](const std::vector<Expr>& at) {
            return Block{Store{element(at), load(variable, at)}};
        });
    }
};

/// The branch of a stage's guard, if `variable` is declared there.
Block* declaring_branch(Block& body, const Var& variable) {
    auto* guard = body.back().as<If>();
    return guard && declared_variables(guard->then).contains(variable) ? &guard->then : nullptr;
}

} // namespace

void for_each_stage(Block& host, Callback<void(Stmt&)> action) {
    for (Stmt& stmt : host) {
        if (stmt.is<Foreach>())
            action(stmt);
        else
            for (Block* inner : blocks_of(stmt)) for_each_stage(*inner, action);
    }
}

void carry_locals(Block& host, const VarSet& locals, std::span<const Axis> outer, std::vector<Var>& temps) {
    std::map<Var, Carrier> carriers;
    for_each_stage(host, [&](Stmt& stage) {
        for (const Var& variable : free_variables(only(stage))) {
            if (!locals.contains(variable) || carriers.contains(variable)) continue;
            Variable buffer{.name = variable->name + "_kept",
                            .type = variable->type,
                            .storage = Storage::Buffer,
                            .extents = variable->extents,
                            .direction = Direction::InOut};
            Carrier& carrier = carriers[variable];
            for (const Axis& axis : outer) {
                buffer.dimensions.push_back(maximum(axis.end - axis.begin, 0));
                carrier.point.push_back(axis.index - axis.begin);
            }
            carrier.buffer = temps.emplace_back(std::move(buffer));
        }
    });
    for_each_stage(host, [&](Stmt& stmt) {
        Block& body = stmt.as<Foreach>()->body;
        const VarSet inputs = free_variables(only(stmt)), changed = changed_variables(body);
        Block fetches, saves;
        for (const auto& [variable, carrier] : carriers) {
            if (changed.contains(variable)) {
                Block* const branch = declaring_branch(body, variable);
                append(branch != nullptr ? *branch : saves, carrier.save(variable));
            }
            if (inputs.contains(variable)) append(fetches, carrier.fetch(variable));
        }
        append(fetches, std::move(body));
        append(fetches, std::move(saves));
        body = std::move(fetches);
        stmt = clone({stmt})[0];
    });
}

} // namespace kgenc::ir
