#include "codegen/passes/join_axes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The dimension before `inner`, past any that an earlier join has left with one value.
std::optional<size_t> dimension_before(const Variable& buffer, size_t inner) {
    while (inner-- > 0)
        if (!is_constant(buffer.dimensions[inner], 1)) return inner;
    return {};
}

/// Joins the axes of two lengths in every range that has both.
class AxisJoiner {
public:
    AxisJoiner(Expr outer_length, Expr inner_length)
        : outer_length(std::move(outer_length)), inner_length(std::move(inner_length)) {}

    /// False, with nothing changed, if either axis has another use, or a buffer would be seen in two ways.
    bool run(JoinedStage& result) {
        const Var size({.name = "points", .type = Type::I64, .storage = Storage::Size});
        Block block{result.stage};
        rewrite_stmts(block, [&](Stmt stmt, Block& out) {
            if (auto* points = stmt.as<Foreach>()) join(points->axes, size);
            if (auto* reduction = stmt.as<Reduction>()) join(reduction->axes, size);
            out.push_back(std::move(stmt));
        });
        rewrite_exprs(block, [&](const Expr& expr) { return is_buffer(expr->variable) ? joined(expr, size) : expr; });
        if (aliases.empty() || contains_expr(block, [&](const Expr& expr) {
                return gone.contains(expr->variable) || aliases.contains(expr->variable);
            }))
            return false;
        result.stage = std::move(*block[0].as<Foreach>());
        result.sizes.emplace_back(Declare{size, size_product(maximum(outer_length, 0), maximum(inner_length, 0))});
        for (const auto& [buffer, alias] : aliases) {
            result.buffers[alias.buffer] = buffer;
            result.is_dense = both(result.is_dense, lies_densely(buffer, alias.outer, alias.inner));
        }
        return true;
    }

private:
    struct Join {
        Var outer, joined;
    };
    struct Alias {
        Var buffer;
        size_t outer = 0, inner = 0;
    };

    Expr outer_length, inner_length;
    std::map<Var, Join> joins; ///< by the inner axis
    std::map<Var, Alias> aliases;
    VarSet gone;

    void join(std::vector<Axis>& axes, const Var& size) {
        const auto has_length = [](const Axis& axis, const Expr& length) { return runs_to(axis, length); };
        const auto outer = std::ranges::adjacent_find(axes, [&](const Axis& first, const Axis& second) {
            return has_length(first, outer_length) && has_length(second, inner_length);
        });
        if (outer == axes.end()) return;
        const Var point = local("point", Type::I64);
        joins[outer[1].index] = {outer->index, point};
        gone.insert({outer->index, outer[1].index});
        outer[1] = {point, index(0), load(size)};
        axes.erase(outer);
    }

    Expr joined(const Expr& access, const Var& size) {
        const Variable& buffer = *access->variable;
        for (size_t inner = 1; access->op == Op::Load && inner < buffer.dimensions.size(); inner++) {
            const auto found = joins.find(scalar_of(access->operands[inner]));
            const auto outer = dimension_before(buffer, inner);
            if (found == joins.end() || !outer || scalar_of(access->operands[*outer]) != found->second.outer ||
                !same(buffer.dimensions[*outer], outer_length) || !same(buffer.dimensions[inner], inner_length))
                continue;
            const Alias wanted{with_joined_dimensions(buffer, *outer, inner, load(size)), *outer, inner};
            const Alias& alias = aliases.try_emplace(access->variable, wanted).first->second;
            if (alias.inner != inner) break;
            ExprNode node = *access;
            node.variable = alias.buffer;
            node.operands[*outer] = index(0);
            node.operands[inner] = load(found->second.joined);
            node.access.unproved &= ~(1U << *outer | 1U << inner);
            return make(std::move(node));
        }
        return access;
    }
};

bool join_once(JoinedStage& result) {
    for (const Var& buffer : buffers_among(free_variables(result.stage.body))) {
        const std::vector<Expr>& dimensions = buffer->dimensions;
        const auto outer = dimensions.empty() ? std::nullopt : dimension_before(*buffer, dimensions.size() - 1);
        if (outer && AxisJoiner(dimensions[*outer], dimensions.back()).run(result)) return true;
    }
    return false;
}

} // namespace

Var with_joined_dimensions(const Variable& buffer, size_t outer, size_t inner, const Expr& length) {
    Variable joined = buffer;
    for (size_t k = outer; k <= inner; k++) joined.dimensions[k] = k == inner ? length : index(1);
    return Var(std::move(joined));
}

Expr lies_densely(const Var& buffer, size_t outer, size_t inner) {
    const bool has_blocks = buffer->layout == Layout::Aosoa && inner + 1 == buffer->dimensions.size();
    Expr dense = has_blocks ? equal(buffer->dimensions[inner] % buffer->block, 0) : boolean(true);
    for (auto k = dimension_before(*buffer, inner); k && *k >= outer; inner = *k, k = dimension_before(*buffer, inner))
        dense = both(dense,
                     equal(offset_along(buffer, *k, index(1)), offset_along(buffer, inner, buffer->dimensions[inner])));
    return dense;
}

std::optional<JoinedStage> join_axes(const Foreach& stage) {
    JoinedStage result{.stage = stage, .is_dense = boolean(true)};
    while (join_once(result)) continue;
    if (result.buffers.empty()) return {};
    return result;
}

} // namespace kgenc::ir
