#include "codegen/passes/closure.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// In order of first use, so that a kernel's text does not depend on what else is in its module.
std::vector<Var> inputs_of(Statements block) {
    std::vector<Var> inputs = free_variables_in_order(block);
    std::erase_if(inputs, [](const Var& variable) { return variable->storage == Storage::Table; });
    return inputs;
}

void complete_calls(Block& block) {
    rewrite_exprs(block, Op::Call, [](const Expr& expr) {
        if (expr->operands.size() == expr->function->parameters.size()) return expr;
        Operands arguments = expr->operands;
        while (arguments.size() < expr->function->parameters.size())
            arguments.push_back(reference(expr->function->parameters[arguments.size()]));
        return with_operands(expr, std::move(arguments));
    });
}

} // namespace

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

void rewrite_launched(Block& host, const std::string& prefix, Callback<void(Block&)> change) {
    for (Stmt& stmt : host) {
        for (Block* inner : blocks_of(stmt)) rewrite_launched(*inner, prefix, change);
        auto* launch = stmt.as<Launch>();
        if (!launch) continue;
        const Function& original = *launch->kernel;
        Block body = original.body;
        change(body);
        Launch changed = outline(prefix + original.name, std::move(body), original.group_limit);
        for (size_t k = 0; k < changed.arguments.size(); k++) {
            const auto known = std::ranges::find(original.parameters, changed.kernel->parameters[k]);
            if (known != original.parameters.end())
                changed.arguments[k] = launch->arguments[known - original.parameters.begin()];
        }
        launch->arguments = std::move(changed.arguments);
        launch->kernel = changed.kernel;
    }
}

} // namespace kgenc::ir
