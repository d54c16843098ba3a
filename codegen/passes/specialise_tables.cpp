#include "codegen/passes/specialise_tables.hpp"

#include "codegen/ir/build.hpp"

namespace kgenc::ir {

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
    if (!contains_root(block, [](const Expr& root) { return root->contents.call; })) return;
    rewrite_exprs(block, [&](const Expr& expr) { return expr->op == Op::Call ? specialise(expr) : expr; });
}

void TableSpecialiser::run(Block& block) {
    rewrite_functions(block, done, [&](Function& function) { run_alone(function.body); });
    run_alone(block);
}

} // namespace kgenc::ir
