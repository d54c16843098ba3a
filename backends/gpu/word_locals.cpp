#include "backends/gpu/word_locals.hpp"

#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

bool is_narrow(Type type) { return is_integer(type) && bytes_of(type) < 4; }

/// Those whose bytes nothing else looks at.
VarSet narrow_locals(Statements device) {
    VarSet found;
    visit_stmts(device, [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (declaration && is_narrow(declaration->variable->type) && declaration->variable->storage == Storage::Local)
            found.insert(declaration->variable);
        if (const auto* transfer = stmt.as<Transfer>())
            for (const Expr& place : {transfer->to, transfer->from}) found.erase(place->variable);
    });
    if (!found.empty()) visit_exprs(device, Op::Reference, [&](const Expr& expr) { found.erase(expr->variable); });
    return found;
}

} // namespace

void hold_in_words(Block& device, bool locals) {
    Renaming words;
    Ranges ranges;
    for (const Var& variable : locals ? narrow_locals(device) : VarSet()) {
        words[variable] = local(variable->name, Type::I32, variable->extents);
        ranges.assume(words[variable], range_of(variable->type));
    }
    const auto as_word = [&](const Expr& value) {
        const bool is_cut = value->op == Op::Cast && is_narrow(value->type) && value->operands[0]->type == Type::I32;
        return is_cut && ranges.of(value->operands[0]).fits(value->type) ? value->operands[0] : Expr();
    };
    const auto widened = [&](const Expr& value) {
        const Expr word = as_word(value);
        return word ? word : cast(Type::I32, value);
    };
    rewrite_exprs(
        device, OpSet{Op::Cast, Op::Select, Op::Min, Op::Max} | (words.empty() ? Op::Cast : Op::Load),
        [&](const Expr& expr) {
            const Operands& operands = expr->operands;
            if (expr->op == Op::Load && words.contains(expr->variable))
                return cast(expr->type, load(words.at(expr->variable), operands));
            if (expr->op == Op::Select && is_narrow(expr->type) && (as_word(operands[1]) || as_word(operands[2])))
                return cast(expr->type, select(operands[0], widened(operands[1]), widened(operands[2])));
            if ((expr->op == Op::Min || expr->op == Op::Max) && (as_word(operands[0]) || as_word(operands[1])))
                return cast(expr->type, binary(expr->op, widened(operands[0]), widened(operands[1])));
            const Expr word = expr->op == Op::Cast ? as_word(operands[0]) : Expr();
            return word ? cast(expr->type, word) : expr;
        });
    if (words.empty()) return;
    edit_stmts(device, [&](Stmt& stmt) {
        if (auto* store = stmt.as<Store>(); store && store->target->op == Op::Cast) {
            store->target = store->target->operands[0];
            store->value = widened(store->value);
        }
        if (auto* declaration = stmt.as<Declare>(); declaration && words.contains(declaration->variable)) {
            declaration->variable = words.at(declaration->variable);
            if (declaration->value) declaration->value = widened(declaration->value);
        }
    });
}

} // namespace kgenc::gpu
