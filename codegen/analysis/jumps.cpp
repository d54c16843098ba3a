#include "codegen/analysis/jumps.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {

bool breaks_out(Statements block) {
    return std::ranges::any_of(block, [](const Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        return stmt.is<Break>() || (branch && (breaks_out(branch->then) || breaks_out(branch->otherwise)));
    });
}

bool always_returns(Statements block) {
    return std::ranges::any_of(block, [](const Stmt& stmt) {
        if (const auto* branch = stmt.as<If>())
            return always_returns(branch->then) && always_returns(branch->otherwise);
        const auto* loop = stmt.as<While>();
        return stmt.is<Return>() || (loop && is_constant(loop->condition, 1) && !breaks_out(loop->body));
    });
}

} // namespace kgenc::ir
