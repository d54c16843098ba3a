#pragma once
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

} // namespace kgenc::ir
