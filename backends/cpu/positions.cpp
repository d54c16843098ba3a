#include "backends/cpu/positions.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

bool is_earlier(const Expr& test, const Accumulator& position) {
    return test->op == Op::Less && scalar_of(test->operands[0]) == position.term &&
           scalar_of(test->operands[1]) == position.total;
}

} // namespace

std::vector<size_t> positions_in(const Reduction& loop) {
    std::vector<size_t> found;
    for (size_t k = 0; k < loop.accumulators.size(); k++) {
        const Accumulator& accumulator = loop.accumulators[k];
        const auto is_the_index = [&](const Stmt& stmt) {
            const auto* term = stmt.as<Declare>();
            return term && term->variable == accumulator.term && term->value &&
                   scalar_of(term->value) == loop.axes[0].index;
        };
        if (accumulator.kind == Combine::None && std::any_of(loop.body.begin(), loop.body.end(), is_the_index) &&
            contains_expr(loop.combine, [&](const Expr& test) { return is_earlier(test, accumulator); }))
            found.push_back(k);
    }
    return found;
}

void ignore_ties(Reduction& loop, const std::vector<size_t>& positions) {
    for (const size_t k : positions)
        rewrite_exprs(loop.combine, [&](const Expr& test) {
            if (is_earlier(test, loop.accumulators[k])) return boolean(false);
            return test->op == Op::And && is_constant(test->operands[1], 0) ? boolean(false) : test;
        });
}

void start_positions(Reduction& loop, const std::vector<size_t>& positions, const Expr& any, const Expr& first) {
    for (const size_t k : positions) {
        const Expr position = load(loop.accumulators[k].total);
        loop.start.emplace_back(Store{position, select(any, first, position)});
    }
    ignore_ties(loop, positions);
}

bool ignore_nan(Reduction& loop) {
    if (loop.accumulators.size() != 2 || positions_in(loop) != std::vector<size_t>{1}) return false;
    const Expr term = load(loop.accumulators[0].term), best = load(loop.accumulators[0].total);
    if (!is_float(best->type)) return false;
    rewrite_exprs(loop.combine, [&](const Expr& test) {
        if (same(test, both(unary(Op::Not, at_most(term, best)), equal(best, best)))) return less(best, term);
        return same(test, both(unary(Op::Not, at_least(term, best)), equal(best, best))) ? less(term, best) : test;
    });
    return true;
}

} // namespace kgenc::cpu
