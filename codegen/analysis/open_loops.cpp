#include "codegen/analysis/open_loops.hpp"

#include <algorithm>

namespace kgenc::ir {

int64_t nested_turns(const Stmt& stmt) {
    int64_t inner = 1;
    for (const Block* block : blocks_of(stmt))
        for (const Stmt& each : *block) inner = std::max(inner, nested_turns(each));
    const int64_t own = stmt.is<While>() ? largest_size : trip_count(axes_of(stmt)).value_or(largest_size);
    return own > largest_size / inner ? largest_size : own * inner;
}

} // namespace kgenc::ir
