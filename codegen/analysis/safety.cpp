#include "codegen/analysis/safety.hpp"

#include "codegen/analysis/prover/proof.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc {
namespace {

/// The bits that each access keeps. A node that stands in several places keeps those that any of them needs.
using Verdicts = std::map<const ir::ExprNode*, uint32_t>;

Verdicts prove_all_bounds(prover::Proof& proof) {
    Verdicts verdicts;
    for (const prover::Site& site : proof.model.sites) verdicts[site.access.get()] |= prove_bounds(proof, site);
    return verdicts;
}

ir::Expr with_verdicts(const ir::Expr& expr, const Verdicts& verdicts) {
    if (expr->operands.empty()) return expr;
    ir::ExprNode node = *expr;
    for (ir::Expr& operand : node.operands) operand = with_verdicts(operand, verdicts);
    if (const auto found = verdicts.find(expr.get()); found != verdicts.end()) node.access.unproved = found->second;
    return ir::make(std::move(node));
}

void record(const Verdicts& verdicts, ir::Block& block) {
    for (ir::Stmt& stmt : block) {
        for (ir::Expr* expr : ir::expressions_of(stmt)) *expr = with_verdicts(*expr, verdicts);
        for (ir::Block* inner : ir::blocks_of(stmt)) record(verdicts, *inner);
    }
}

void prove_function(ir::Function& function, Diagnostics& diagnostics) {
    prover::Model model(function);
    prover::Proof proof(model, diagnostics);
    record(prove_all_bounds(proof), function.body);
    ensure(proof.conditions.statements().empty(), "a function's proof rests on a launch condition");
}

void prove_kernel(ir::Kernel& kernel, Diagnostics& diagnostics) {
    prover::Model model(kernel);
    prover::Proof proof(model, diagnostics);
    const Verdicts verdicts = prove_all_bounds(proof);
    prove_no_races(proof);
    check_out_reads(proof, kernel.arguments);
    kernel.in_place = find_in_place(proof, kernel.arguments);
    record(verdicts, kernel.body);

    // The user's own requirements come first, as their messages say more.
    const auto place = std::find_if(kernel.body.begin(), kernel.body.end(),
                                    [](const ir::Stmt& stmt) { return !stmt.is<ir::Require>(); });
    const ir::Block& conditions = proof.conditions.statements();
    kernel.body.insert(place, conditions.begin(), conditions.end());
}

} // namespace

void prove_safety(ir::Module& module, Diagnostics& diagnostics) {
    ir::FunctionMap proved;
    for (ir::Kernel& kernel : module.kernels) {
        prove_kernel(kernel, diagnostics);
        ir::rewrite_functions(kernel.body, proved,
                              [&](ir::Function& function) { prove_function(function, diagnostics); });
    }
}

} // namespace kgenc
