#include "tests/random_kernels/runnable.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

namespace kgenc::fuzz {

using namespace ir;

namespace {

bool is_routine(const Expr& expr, std::string_view family) {
    return expr->op == Op::Intrinsic && expr->text.starts_with(family);
}

void spell_out(Block& block);

/// A tile's row of records is addressed by its last subscript alone, which may run on into the records that follow.
Expr carried(const Expr& access) {
    const Variable& buffer = *access->variable;
    const size_t dimensions = buffer.dimensions.size();
    const bool runs_on = dimensions > 0 && buffer.layout == Layout::Aos && access->access.unproved == 0;
    if (!runs_on || buffer.extents.empty() || constant_value(access->indices().back())) return access;
    ExprNode node = *access;
    for (size_t k = access->indices().size() - 1; k >= dimensions; k--) {
        const int64_t extent = buffer.extents[k - dimensions];
        node.operands[k - 1] = node.operands[k - 1] + exact(Op::FloorDivide, node.operands[k], extent);
        node.operands[k] = exact(Op::Modulo, node.operands[k], extent);
    }
    return Expr(std::move(node));
}

Expr spell_out(const Expr& expr) {
    const Operands& operands = expr->operands;
    if (expr->op == Op::Load && is_buffer(expr->variable)) return carried(expr);
    if (expr->op != Op::Intrinsic || is_routine(expr, "atomic_")) return expr;
    if (is_routine(expr, "bits_") || is_routine(expr, "from_bits_")) return bitcast(expr->type, operands[0]);
    if (is_routine(expr, "record_fault")) return check(boolean(false), "a check failed", {});
    if (is_routine(expr, "product")) return binary(Op::Multiply, operands[0], operands[1]);
    for (const Op op : {Op::Add, Op::Subtract, Op::Multiply})
        if (is_routine(expr, info(op).name)) return binary(op, operands[0], operands[1]);
    const FunctionRef definition = define_routine(expr, {});
    if (!definition) throw std::logic_error("there is no routine " + std::string(expr->text));
    Function function = *definition;
    spell_out(function.body);
    return call(std::make_shared<const Function>(std::move(function)), operands);
}

void spell_out(Block& block) {
    const auto is_hint = [](const Stmt& stmt) {
        return stmt.is<Evaluate>() && is_routine(stmt.as<Evaluate>()->value, "hold_reads");
    };
    rewrite_stmts(block, is_hint, [](const Stmt&, Block&) {});
    rewrite_exprs(block, [](const Expr& expr) { return spell_out(expr); });
    rewrite_stmts(block, [](Stmt stmt, Block& out) {
        if (const auto* evaluation = stmt.as<Evaluate>(); evaluation && is_routine(evaluation->value, "atomic_")) {
            const Expr atomic = evaluation->value;
            const Combine combine = is_routine(atomic, "atomic_add")   ? Combine::Sum
                                    : is_routine(atomic, "atomic_min") ? Combine::Min
                                                                       : Combine::Max;
            stmt.node = Store{atomic->operands[0]->operands[0], atomic->operands[1], combine};
        }
        out.push_back(std::move(stmt));
    });
}

} // namespace

Kernel runnable(Kernel kernel, bool in_place) {
    rewrite_exprs(kernel.body, [&](const Expr& expr) {
        return is_routine(expr, "may_be_") ? boolean(is_routine(expr, "may_be_in_place") == in_place) : expr;
    });
    FunctionMap done;
    rewrite_functions(kernel.body, done, [](Function& function) { spell_out(function.body); });
    spell_out(kernel.body);
    return kernel;
}

Kernel promising_no_races(Kernel kernel) {
    const auto promise = [](Block& block) {
        rewrite_exprs(block, [](const Expr& expr) {
            if (expr->op != Op::Load || !is_buffer(expr->variable)) return expr;
            ExprNode node = *expr;
            node.access.unique = true;
            return Expr(std::move(node));
        });
    };
    FunctionMap done;
    rewrite_functions(kernel.body, done, [&](Function& function) { promise(function.body); });
    promise(kernel.body);
    return kernel;
}

} // namespace kgenc::fuzz
