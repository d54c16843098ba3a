#include "codegen/passes/factor_sums.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::ir {
namespace {

using Numbers = std::vector<int64_t>;

/// A column and a row whose products are the table's entries.
std::optional<std::pair<Numbers, Numbers>> separate(const Variable& table) {
    if (table.extents.size() != 2 || bytes_of(table.type) > 4 || !is_integer(table.type)) return {};
    Numbers entries;
    for (const Scalar value : table.values) entries.push_back(value.integer());
    const int64_t width = table.extents[1];
    const int64_t pivot = std::ranges::find_if(entries, [](int64_t entry) { return entry != 0; }) - entries.begin();
    if (pivot == std::ssize(entries)) return {};
    Numbers down, across(entries.begin() + pivot / width * width, entries.begin() + (pivot / width + 1) * width);
    const int64_t common = std::reduce(across.begin(), across.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
    for (int64_t& entry : across) entry /= common;
    for (int64_t row = 0; row < table.extents[0]; row++) {
        down.push_back(entries[row * width + pivot % width] / across[pivot % width]);
        for (int64_t column = 0; column < width; column++)
            if (Wide{down.back()} * across[column] != entries[row * width + column]) return {};
    }
    return std::pair{down, across};
}

Expr entry_of(std::string name, Type type, const Numbers& numbers, const Expr& at) {
    Variable table{.name = std::move(name), .type = type, .storage = Storage::Table, .extents = {std::ssize(numbers)}};
    for (const int64_t each : numbers) table.values.push_back(number(type, each)->value);
    return load(Var(std::move(table)), {at});
}

/// The factors of a term that are the same all along a row of the window, and the others.
struct Factors {
    Var row;
    VarSet inner;
    Substitution definitions; ///< of the body's scalars that are only read from a table or buffer
    Expr of_row, of_point;

    void add(const Expr& given) {
        const Expr factor = substitute(given, definitions);
        if (factor->op == Op::Multiply) {
            for (const Expr& operand : factor->operands) add(operand);
            return;
        }
        const bool is_rows = mentions(factor, {row}) && !mentions(factor, inner);
        if (!is_rows && add_table(factor->op == Op::Cast ? factor->operands[0] : factor, factor->type)) return;
        Expr& product = is_rows ? of_row : of_point;
        product = product ? binary(Op::Multiply, product, factor) : factor;
    }

    bool add_table(const Expr& entry, Type type) {
        if (entry->op != Op::Load || entry->variable->storage != Storage::Table) return false;
        const auto parts = separate(*entry->variable);
        if (!parts) return false;
        add(entry_of(entry->variable->name + "_down", type, parts->first, entry->operands[0]));
        add(entry_of(entry->variable->name + "_across", type, parts->second, entry->operands[1]));
        return true;
    }
};

void factor(Stmt& stmt) {
    auto* sum = stmt.as<Reduction>();
    if (!sum || sum->axes.size() < 2 || trip_count(sum->axes).value_or(0) == 0 || sum->accumulators.size() != 1 ||
        sum->accumulators[0].kind != Combine::Sum)
        return;
    auto* term = sum->body.back().as<Declare>();
    if (!term || term->variable != sum->accumulators[0].term || !term->value || !is_integer(term->value->type) ||
        can_fault(term->value) || term->value->contents.call)
        return;
    Factors factors{.row = sum->axes[0].index, .inner = indices_of(std::span(sum->axes).subspan(1))};
    factors.inner.merge(changed_variables(sum->body));
    const VarSet written = written_variables(sum->body);
    for (const Stmt& each : sum->body)
        if (const auto* weight = each.as<Declare>(); weight && weight->value && weight->value->op == Op::Load &&
                                                     !mentions(weight->value, written) &&
                                                     !written.contains(weight->variable) && !can_fault(weight->value))
            factors.definitions[weight->variable] = weight->value;
    factors.add(term->value);
    if (!factors.of_row || !factors.of_point) return;
    term->value = factors.of_point;
    remove_dead_code(sum->body, {term->variable});
    Reduction rows = nest_reduction(*sum, 1);
    Var& subtotal = rows.accumulators[0].term;
    const Var weighted =
        scalar_of(declare(rows.body, "weighted", binary(Op::Multiply, load(subtotal), factors.of_row)));
    rename(rows.combine, {{subtotal, weighted}});
    subtotal = weighted;
    *sum = std::move(rows);
}

} // namespace

void factor_sums(Kernel& kernel) {
    edit_stmts(kernel.body, [](Stmt& stmt) { factor(stmt); });
}

} // namespace kgenc::ir
