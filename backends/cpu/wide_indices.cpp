#include "backends/cpu/wide_indices.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"

namespace kgenc::cpu {

using namespace ir;

namespace {

class IndexWidener {
public:
    IndexWidener(const Foreach& stage, const RangeMap& sizes)
        : axes(indices_of(stage.axes)), ranges(variable_ranges(Block{stage}, sizes)),
          written(written_variables(stage.body)) {
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            const auto* declaration = stmt.as<Declare>();
            if (!declaration || !declaration->value || written.contains(declaration->variable)) return;
            if (Expr wide = widened(declaration->value)) definitions[declaration->variable] = std::move(wide);
        });
    }

    /// The same value as an I64. Null unless it is an I32 sum of multiples of the axes, which cannot wrap.
    Expr widened(const Expr& expr) {
        if (expr->type != Type::I32 || touches_buffers(expr) || expr->contents.call || can_fault(expr) ||
            mentions(expr, written))
            return {};
        if (const auto found = definitions.find(scalar_of(expr)); found != definitions.end()) return found->second;
        const Operands& operands = expr->operands;
        if (expr->op == Op::Cast)
            return axes.contains(scalar_of(operands[0])) && ranges.of(operands[0]).fits(Type::I32) ? operands[0]
                                                                                                   : Expr();
        return expr->op >= Op::Add && expr->op <= Op::Multiply && ranges.is_exact(expr) ? with_wide_operands(expr)
                                                                                        : Expr();
    }

    Expr with_wide_operands(const Expr& expr) {
        const Expr left = widened(expr->operands[0]), right = widened(expr->operands[1]);
        if (!left && !right) return {};
        return binary(expr->op, left ? left : cast(Type::I64, expr->operands[0]),
                      right ? right : cast(Type::I64, expr->operands[1]));
    }

private:
    VarSet axes;
    Ranges ranges;
    VarSet written;
    Substitution definitions;
};

} // namespace

ModestSizes modest_sizes(const Foreach& stage) {
    constexpr int64_t modest_size = int64_t{1} << 30;
    ModestSizes sizes{.condition = boolean(true)};
    for (const Var& size : free_variables(Block{stage})) {
        if (size->storage != Storage::Size) continue;
        sizes.ranges[size] = {0, modest_size};
        sizes.condition = both(sizes.condition, at_most(size, modest_size));
    }
    return sizes;
}

std::optional<DenseForm> with_wide_indices(const Foreach& stage) {
    const VarSet axes = indices_of(stage.axes);
    if (!contains_expr(stage.body, [&](const Expr& expr) {
            return expr->op == Op::Cast && expr->type == Type::I32 && axes.contains(scalar_of(expr->operands[0]));
        }))
        return {};
    const ModestSizes sizes = modest_sizes(stage);
    DenseForm form{.stage = stage,
                   .condition = sizes.condition,
                   .suffix = "_modest",
                   .description = "no index wraps in 32 bits",
                   .is_usual = true};
    IndexWidener widener(stage, sizes.ranges);
    bool has_gained = false;
    rewrite_exprs(form.stage.body, [&](const Expr& expr) {
        const bool widens = expr->op == Op::Cast && expr->type == Type::I64;
        const Expr wide = widens                    ? widener.widened(expr->operands[0])
                          : is_comparison(expr->op) ? widener.with_wide_operands(expr)
                                                    : Expr();
        has_gained = has_gained || (widens && wide);
        return wide ? wide : expr;
    });
    if (!has_gained) return {};
    remove_dead_code(form.stage.body);
    return form;
}

} // namespace kgenc::cpu
