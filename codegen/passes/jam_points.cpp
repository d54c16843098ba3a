#include "codegen/passes/jam_points.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

class Jammer {
public:
    Jammer(const Axis& original, int64_t points)
        : original(original), points(points),
          outer{local(original.index->name + "_group", Type::I64), index(0), original.end / points} {}

    const Axis& original;
    int64_t points;
    Axis outer;
    Renaming arrays; ///< for the totals, the terms and the buffers

    bool is_row(const Expr& access) const {
        const Variable& buffer = *access->variable;
        return buffer.layout == Layout::Aos && buffer.extents.empty() && !buffer.dimensions.empty() &&
               scalar_of(access->operands[buffer.rank() - 1]) == original.index &&
               same(buffer.dimensions.back(), original.end);
    }

    Var spread(const Var& variable) {
        Variable array = *variable;
        array.extents = {points};
        if (is_buffer(variable)) array.dimensions.back() = outer.end;
        return arrays.try_emplace(variable, std::move(array)).first->second;
    }

    /// Runs the statements for each neighbour.
    Stmt for_each(Block block) {
        const Var step = local("d" + original.index->name, Type::I64);
        rewrite_stmts(block, [&](Stmt stmt, Block& out) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && arrays.contains(declaration->variable))
                stmt.node = Store{load(declaration->variable),
                                  declaration->value ? declaration->value : number(declaration->variable->type, 0)};
            out.push_back(std::move(stmt));
        });
        rewrite_exprs(block, [&](const Expr& expr) {
            if (expr->op != Op::Load || !(is_buffer(expr->variable) ? is_row(expr) : arrays.contains(expr->variable)))
                return expr;
            ExprNode node = *expr;
            node.variable = spread(expr->variable);
            const size_t rank = expr->variable->rank();
            if (rank > 0) node.operands[rank - 1] = load(outer.index);
            node.operands.insert(node.operands.begin() + static_cast<ptrdiff_t>(rank), load(step));
            return make(std::move(node));
        });
        block.insert(block.begin(), Declare{original.index, outer.index * points + step});
        return clone({For{.axis = {step, index(0), index(points)}, .body = std::move(block), .unroll = true}})[0];
    }
};

} // namespace

std::optional<JammedStage> jam_points(const Foreach& stage, size_t axis, int64_t points) {
    const Reduction* reduction = stage.body[0].as<Reduction>();
    const Statements rest = Statements(stage.body).subspan(1);
    if (!reduction || has_ranges(rest) || has_ranges(reduction->body) || !is_constant(stage.axes[axis].begin, 0) ||
        !is_known(reduction->axes, {stage.axes[axis].index}))
        return {};
    Jammer jammer(stage.axes[axis], points);
    Reduction jammed{.axes = reduction->axes};
    for (const auto& [total, term, kind] : reduction->accumulators) {
        if (!total->extents.empty()) return {};
        jammed.accumulators.push_back({jammer.spread(total), jammer.spread(term), kind});
        jammed.start.emplace_back(Declare{.variable = jammer.spread(total), .zeroed = false});
        jammed.body.emplace_back(Declare{.variable = jammer.spread(term), .zeroed = false});
    }
    // A buffer must be seen in one way, and an element of an array cannot be passed on.
    const bool is_mixed = contains_expr(stage.body, [&](const Expr& expr) {
        if (expr->op == Op::Reference) return jammer.arrays.contains(expr->variable);
        return is_buffer(expr->variable) && !jammer.is_row(expr) && contains_expr(stage.body, [&](const Expr& other) {
                   return other->variable == expr->variable && jammer.is_row(other);
               });
    });
    if (is_mixed) return {};
    jammed.start.push_back(jammer.for_each(reduction->start));
    jammed.body.push_back(jammer.for_each(reduction->body));
    jammed.combine = {jammer.for_each(reduction->combine)};
    JammedStage result{{stage.axes, {std::move(jammed), jammer.for_each({rest.begin(), rest.end()})}},
                       jammer.outer.end * points};
    result.stage.axes[axis] = jammer.outer;
    for (const auto& [variable, array] : jammer.arrays)
        if (is_buffer(variable)) result.buffers[array] = variable;
    return result;
}

} // namespace kgenc::ir
