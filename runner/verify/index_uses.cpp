#include "runner/verify/index_uses.hpp"

#include "codegen/ir/layout.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc {
namespace {

class Tracer {
public:
    explicit Tracer(const ir::Kernel& kernel) {
        for (const ir::Var& argument : kernel.arguments)
            if (ir::is_integer(argument->type)) flows[argument] = {argument};
        // Twice, for values that go round a loop.
        for (int round = 0; round < 2; round++)
            ir::visit_stmts(kernel.body, [&](const ir::Stmt& stmt) { follow(stmt); });
        ir::visit_exprs(kernel.body, [&](const ir::Expr& expr) { note_indices(expr); });
        for (const auto* buffers : {&kernel.arguments, &kernel.temps})
            for (const ir::Var& buffer : *buffers)
                for (const ir::Expr& dimension : buffer->dimensions) note(dimension);
    }

    std::map<ir::Var, IndexUse> uses;

private:
    /// The arguments that an integer is computed from. What an index picks says nothing of how large the index is.
    ir::VarSet sources_of(const ir::Expr& expr) {
        if (!expr || ir::is_float(expr->type)) return {};
        if (expr->variable) return flows[expr->variable];
        ir::VarSet sources;
        for (const ir::Expr& operand : expr->operands) sources.merge(sources_of(operand));
        return sources;
    }

    void note(const ir::Expr& expr) {
        for (const ir::Var& source : sources_of(expr)) uses.try_emplace(source);
    }

    void follow(const ir::Stmt& stmt) {
        if (const auto* declare = stmt.as<ir::Declare>()) flows[declare->variable].merge(sources_of(declare->value));
        if (const auto* store = stmt.as<ir::Store>()) flows[store->target->variable].merge(sources_of(store->value));
        if (const auto* loop = stmt.as<ir::While>()) note(loop->condition);
        for (const ir::Axis& axis : ir::axes_of(stmt)) {
            for (const ir::Var& source : sources_of(axis.begin)) uses[source].starts_ranges = true;
            note(axis.end);
            flows[axis.index].merge(sources_of(axis.begin));
            flows[axis.index].merge(sources_of(axis.end));
        }
    }

    void note_indices(const ir::Expr& expr) {
        if (expr->op != ir::Op::Load || expr->access.unproved == 0) return;
        const std::vector<ir::Expr> shape = ir::shape_of(*expr->variable);
        for (size_t k = 0; k < shape.size(); k++) {
            const bool has_border = expr->access.border != ir::Border::None && k < expr->variable->dimensions.size();
            if ((expr->access.unproved >> k & 1) == 0 || has_border) continue;
            for (const ir::Var& source : sources_of(expr->operands[k])) uses[source].limits.push_back(shape[k]);
        }
    }

    std::map<ir::Var, ir::VarSet> flows;
};

} // namespace

std::map<ir::Var, IndexUse> index_uses(const ir::Kernel& kernel) { return Tracer(kernel).uses; }

} // namespace kgenc
