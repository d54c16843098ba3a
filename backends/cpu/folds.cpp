#include "backends/cpu/folds.hpp"

#include "codegen/analysis/divergence.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"
#include "codegen/passes/reduce.hpp"

namespace kgenc::cpu {

using namespace ir;

namespace {

Expr swapped(const Expr& value, const Expr& distance) {
    return make({.op = Op::Shuffle, .type = value->type, .operands = {value, cast(Type::U32, distance)}});
}

/// For each power of two from `least` on that is below `end`.
Block at_each_distance(const Expr& least, const Expr& end, Callback<Block(const Expr& distance)> merge) {
    const Var level = local("level", Type::I64);
    const Expr distance = exact(Op::ShiftLeft, index(1), level);
    const Expr is_wanted = both(least ? at_least(distance, least) : boolean(true), less(distance, end));
    return {For{.axis = {level, index(0), index(std::countr_zero(unsigned{widest_register}))},
                .body = {If{is_wanted, merge(distance)}},
                .unroll = true}};
}

Block fold_from(const Reduction& totals, const Expr& least, const Expr& lanes) {
    return at_each_distance(least, lanes, [&](const Expr& distance) {
        return merge_totals(totals, [&](const Expr& total) { return swapped(total, distance); });
    });
}

} // namespace

Block fold_lanes(const Reduction& totals, const Expr& lanes) { return fold_from(totals, {}, lanes); }

/// Each merge takes two vectors, and gives half of its lanes to the points of each.
Block fold_points(const Reduction& totals, const Renaming& kept, const Expr& count, const Expr& lane,
                  const Expr& lanes) {
    Block out = clone(at_each_distance({}, lanes, [&](const Expr& distance) {
        const Var first = local("first", Type::I64);
        Block each, stores;
        const Expr second =
            declare(each, "second", select(less(first + distance, count), first + distance, load(first)));
        const Expr is_low = declare(each, "is_low", equal(exact(Op::BitAnd, lane, distance), 0));
        std::map<Var, Expr> others;
        for (const Accumulator& accumulator : totals.accumulators) {
            const Var &total = accumulator.total, &array = kept.at(total);
            const Expr low = declare(each, "low", load(array, {load(first)}));
            const Expr high = declare(each, "high", load(array, {second}));
            each.emplace_back(Declare{total, select(is_low, low, high)});
            others[total] = swapped(select(is_low, high, low), distance);
            stores.emplace_back(Store{load(array, {load(first)}), load(total)});
        }
        append(each, merge_totals(totals, [&](const Expr& total) { return others.at(total->variable); }));
        append(each, std::move(stores));
        return Block{If{less(distance, count), {For{{first, index(0), count}, std::move(each), distance * 2}}}};
    }));
    // The last vector is folded in its register.
    Block rest = fold_from(totals, count, lanes);
    for (const Accumulator& accumulator : totals.accumulators) {
        const Expr all = load(kept.at(accumulator.total), {index(0)});
        rest.insert(rest.begin(), Declare{accumulator.total, all});
        rest.emplace_back(Store{all, load(accumulator.total)});
    }
    append(out, clone(std::move(rest)));
    return out;
}

Expr folded_total(const Var& array, const Expr& point, const Expr& lanes) {
    return one_lane(load(array, {exact(Op::BitAnd, point, 0 - lanes)}), exact(Op::BitAnd, point, lanes - 1));
}

} // namespace kgenc::cpu
