#include "backends/cpu/work.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

Expr task_work() { return intrinsic("task_work", Type::I64); }

Expr work_of(Statements block, const VarSet& own) {
    constexpr int64_t unknown_trips = 64;
    int64_t fixed = 1;
    Expr work = index(0);
    for (const Stmt& stmt : block) {
        if (!contains_open_axis(only(stmt))) {
            fixed = std::min(fixed + cost_of(only(stmt)), largest_size);
            continue;
        }
        Expr trips = index(stmt.is<While>() ? unknown_trips : 1);
        for (const Axis& axis : axes_of(stmt))
            trips = size_product(trips, is_known({&axis, 1}, own) ? length_of(axis) : index(unknown_trips));
        Block inside;
        for (const Block* inner : blocks_of(stmt)) append(inside, *inner);
        work = work + size_product(trips, work_of(inside, own));
    }
    return work + fixed;
}

Expr part_length(const Expr& length, const Expr& least, const Expr& granule) {
    return intrinsic("part_length", Type::I64, {length, least, granule});
}

Expr declare_size(Block& host, std::string name, const Expr& value) {
    if (value->op == Op::Constant) return value;
    const Var size({.name = std::move(name), .type = Type::I64, .limit = 2 * largest_size});
    host.emplace_back(Declare{size, value});
    return load(size);
}

Axis part_of(const Axis& axis, const Expr& number, const Expr& length, Block& block) {
    const Expr begin = named(block, axis.index->name + "_begin", axis.begin + number * length);
    const bool could_overflow = Ranges().of(axis.end).high > INT64_MAX / 2;
    const Expr end = could_overflow ? begin + minimum(length, axis.end - begin) : minimum(begin + length, axis.end);
    return {axis.index, begin, declare(block, axis.index->name + "_end", end)};
}

} // namespace kgenc::cpu
