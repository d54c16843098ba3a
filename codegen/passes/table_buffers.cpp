#include "codegen/passes/table_buffers.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::ir {

void TableBuffers::run_alone(Block& block) {
    constexpr int64_t scattered_bytes = 64, constant_bytes = 2048;
    bool has_tables = false;
    visit_exprs(block, Op::Load, [&](const Expr& expr) { has_tables |= expr->variable->storage == Storage::Table; });
    if (!has_tables) return;
    VarSet counters;
    visit_stmts(block, [&](const Stmt& stmt) { counters.merge(indices_of(axes_of(stmt))); });
    rewrite_exprs(block, Op::Load, [&](const Expr& expr) {
        if (expr->variable->storage != Storage::Table) return expr;
        const Var& table = expr->variable;
        const bool scatters = contains(expr, [&](const Expr& part) {
            return part->variable && part->variable != table && !counters.contains(part->variable);
        });
        if (table->elements() * bytes_of(table->type) <= (scatters ? scattered_bytes : constant_bytes)) return expr;
        Var& buffer = buffers[table];
        if (!buffer) {
            buffer = Var({.name = table->name,
                          .type = table->type == Type::Bool ? Type::U8 : table->type,
                          .storage = Storage::Buffer,
                          .dimensions = {index(table->elements())}});
            tables[buffer] = table;
        }
        Expr offset = index(0);
        for (size_t k = 0; k < table->extents.size(); k++) offset = offset * table->extents[k] + expr->operands[k];
        return cast(table->type, load(buffer, {offset}));
    });
}

void TableBuffers::run(Block& block) {
    rewrite_functions(block, functions, [&](Function& function) { run_alone(function.body); });
    run_alone(block);
}

Var TableBuffers::table_of(const Var& buffer) const {
    const auto found = tables.find(buffer);
    return found == tables.end() ? Var() : found->second;
}

} // namespace kgenc::ir
