#include "codegen/passes/find_tables.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/unroll.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t most_elements = 1024;

/// Carries out a statement that only stores constants in the array; false if it does anything else.
bool fill(const Stmt& stmt, const Var& array, std::vector<Scalar>& values) {
    if (const auto* loop = stmt.as<For>()) {
        const auto fills = [&](const Block& turn) {
            return std::ranges::all_of(turn, [&](const Stmt& inner) { return fill(inner, array, values); });
        };
        const auto is_long = [](const Stmt& inner) {
            return trip_count(axes_of(inner)).value_or(largest_size) > most_elements;
        };
        return !loop->step && !jumps_out(loop->body) && !contains_stmt(only(stmt), is_long) &&
               cost_of(only(stmt)) <= 4 * most_elements && std::ranges::all_of(turns_of(*loop), fills);
    }
    const auto* store = stmt.as<Store>();
    if (!store || store->target->variable != array || store->value->op != Op::Constant) return false;
    int64_t offset = 0;
    for (size_t k = 0; k < array->extents.size(); k++) {
        const int64_t at = constant_value(store->target->operands[k]).value_or(-1);
        if (at < 0 || at >= array->extents[k]) return false;
        offset = offset * array->extents[k] + at;
    }
    values[static_cast<size_t>(offset)] = store->value->value;
    return true;
}

void find_in(Block& block, const VarSet& folded) {
    for (size_t first = 0; first < block.size(); first++) {
        for (Block* inner : blocks_of(block[first])) find_in(*inner, folded);
        const auto* declaration = block[first].as<Declare>();
        if (!declaration) continue;
        const Var array = declaration->variable;
        if (array->storage != Storage::Local || array->extents.empty() || array->elements() > most_elements ||
            folded.contains(array))
            continue;
        std::vector<Scalar> values(static_cast<size_t>(array->elements()));
        size_t end = first + 1;
        while (end < block.size() && fill(block[end], array, values)) end++;
        if (end == first + 1 || written_variables(Statements(block).subspan(end)).contains(array)) continue;
        Variable table = *array;
        table.storage = Storage::Table;
        table.values = std::move(values);
        block.erase(block.begin() + static_cast<ptrdiff_t>(first), block.begin() + static_cast<ptrdiff_t>(end));
        rename(block, {{array, Var(std::move(table))}});
        first--;
    }
}

} // namespace

void find_tables(Kernel& kernel) {
    VarSet folded;
    visit_stmts(kernel.body, [&](const Stmt& stmt) {
        if (const auto* reduction = stmt.as<Reduction>())
            for (const Accumulator& accumulator : reduction->accumulators)
                folded.insert({accumulator.term, accumulator.total});
    });
    find_in(kernel.body, folded);
}

} // namespace kgenc::ir
