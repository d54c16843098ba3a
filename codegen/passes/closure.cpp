#include "codegen/passes/closure.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// In order of first use, so that a kernel's text does not depend on what else is in its module.
std::vector<Var> inputs_of(Statements block) {
    VarSet wanted = free_variables(block);
    std::vector<Var> inputs;
    visit_exprs(block, [&](const Expr& expr) {
        if (expr->variable && wanted.erase(expr->variable) != 0 && expr->variable->storage != Storage::Table)
            inputs.push_back(expr->variable);
    });
    return inputs;
}

void complete_calls(Block& block) {
    rewrite_exprs(block, [](const Expr& expr) {
        if (expr->op != Op::Call || expr->operands.size() == expr->function->parameters.size()) return expr;
        std::vector<Expr> arguments = expr->operands;
        while (arguments.size() < expr->function->parameters.size())
            arguments.push_back(reference(expr->function->parameters[arguments.size()]));
        return with_operands(expr, std::move(arguments));
    });
}

} // namespace

Expr TableSpecialiser::specialise(const Expr& call) {
    std::vector<Var> tables;
    std::vector<Expr> arguments;
    for (const Expr& argument : call->operands) {
        const bool is_table = argument->op == Op::Reference && argument->variable->storage == Storage::Table;
        tables.push_back(is_table ? argument->variable : Var());
        if (!is_table) arguments.push_back(argument);
    }
    if (arguments.size() == tables.size()) return call;
    FunctionRef& copy = copies[{call->function, tables}];
    if (!copy) {
        Function function = *call->function;
        Renaming renaming;
        for (size_t k = 0; k < tables.size(); k++)
            if (tables[k]) renaming[function.parameters[k]] = tables[k];
        std::erase_if(function.parameters, [&](const Var& parameter) { return renaming.contains(parameter); });
        rename(function.body, renaming);
        run_alone(function.body);
        copy = std::make_shared<const Function>(std::move(function));
    }
    return ir::call(copy, std::move(arguments));
}

void TableSpecialiser::run_alone(Block& block) {
    rewrite_exprs(block, [&](const Expr& expr) { return expr->op == Op::Call ? specialise(expr) : expr; });
}

void TableSpecialiser::run(Block& block) {
    rewrite_functions(block, done, [&](Function& function) { run_alone(function.body); });
    run_alone(block);
}

void pass_captures(Block& block, FunctionMap& done) {
    rewrite_functions(block, done, [](Function& function) {
        complete_calls(function.body);
        for (const Var& input : inputs_of(function.body))
            if (std::find(function.parameters.begin(), function.parameters.end(), input) == function.parameters.end())
                function.parameters.push_back(input);
    });
    complete_calls(block);
}

Launch outline(std::string name, Block body, int group_limit) {
    Function function{.name = std::move(name), .body = std::move(body), .group_limit = group_limit};
    function.parameters = inputs_of(function.body);
    std::stable_partition(function.parameters.begin(), function.parameters.end(),
                          [](const Var& parameter) { return parameter->storage == Storage::Buffer; });
    Launch launch;
    for (const Var& parameter : function.parameters)
        launch.arguments.push_back(parameter->rank() == 0 ? load(parameter) : reference(parameter));
    launch.kernel = std::make_shared<const Function>(std::move(function));
    return launch;
}

} // namespace kgenc::ir
