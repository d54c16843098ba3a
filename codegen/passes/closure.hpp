#pragma once
// Passes that decide what a function is given as parameters.
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Gives each function that is passed a table a copy that uses the table itself: a table may lie in an address space
/// that a parameter cannot point to.
class TableSpecialiser {
public:
    void run(Block& block);

private:
    FunctionMap done;
    std::map<std::pair<FunctionRef, std::vector<Var>>, FunctionRef> copies;

    void run_alone(Block& block);
    Expr specialise(const Expr& call);
};

/// Adds to each called function, and to its calls, the variables other than tables that it uses but does not declare.
/// `done` is as for `rewrite_functions`.
void pass_captures(Block& block, FunctionMap& done);

/// Makes `body` a function of the variables that it uses, and gives the statement that launches it.
Launch outline(std::string name, Block body, int group_limit);

} // namespace kgenc::ir
