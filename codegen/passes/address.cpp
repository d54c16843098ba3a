#include "codegen/passes/address.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

/// An index as a start, and a small step that depends only on `counters`.
std::pair<Expr, Expr> split_step(const Expr& at, const VarSet& counters) {
    if (!at->exact || (at->op != Op::Add && at->op != Op::Subtract)) return {at, index(0)};
    const Expr& last = at->operands[1];
    const auto is_other = [&](const Expr& part) { return part->variable && !counters.contains(part->variable); };
    constexpr int64_t small = 1024;
    const int64_t known = constant_value(last).value_or(0);
    if (contains(last, is_other) || known < -small || known > small) return {at, index(0)};
    const auto [start, step] = split_step(at->operands[0], counters);
    return {start, exact(at->op, step, last)};
}

} // namespace

Expr size_product(const Expr& a, const Expr& b) {
    const auto is_small = [](const Expr& size) { return constant_value(size).value_or(largest_size) <= INT32_MAX; };
    if ((is_small(a) && is_small(b)) || is_constant(a, 1) || is_constant(b, 1)) return a * b;
    return intrinsic("product", Type::I64, {a, b});
}

const FlatBuffer& FlatBuffers::of(const Var& buffer) {
    const auto [entry, is_new] = buffers.try_emplace(buffer);
    FlatBuffer& result = entry->second;
    if (!is_new) return result;
    result.elements = Var({.name = buffer->name,
                           .type = buffer->type == Type::Bool ? Type::U8 : buffer->type,
                           .storage = Storage::Buffer,
                           .dimensions = {index(largest_size)},
                           .direction = buffer->direction,
                           .location = buffer->location});
    flat.insert(result.elements);
    const size_t count = storage_map(*buffer).strided.size();
    for (size_t k = 0; k < count; k++) {
        const std::string name = count == 1 ? buffer->name + "_stride" : fmt::format("{}_stride{}", buffer->name, k);
        result.strides.emplace_back(Variable{.name = name, .type = Type::I64, .storage = Storage::Size});
    }
    return result;
}

Expr FlatBuffers::offset_of(const Expr& access) {
    const auto [entry, is_new] = maps.try_emplace(access->variable);
    if (is_new) entry->second = storage_map(*access->variable);
    const StorageMap& map = entry->second;
    const FlatBuffer& buffer = of(access->variable);
    // What an unrolled loop adds comes last, so that a target's compiler sees one start and constant steps from it.
    Expr offset = number(offset_type, 0), step_offset = offset;
    const auto typed = [&](const Expr& value) { return cast(offset_type, value); };
    for (size_t slot = 0; slot < map.strided.size(); slot++) {
        const auto [start, step] = split_step(access->operands[map.strided[slot]], unrolled);
        offset = offset + typed(start) * typed(load(buffer.strides[slot]));
        step_offset = step_offset + typed(step) * typed(load(buffer.strides[slot]));
    }
    for (size_t k = 0; k < map.placements.size(); k++) {
        const auto& [stride, spacing, block] = map.placements[k];
        const Expr& at = access->operands[k];
        if (stride >= 0) continue;
        const auto [start, step] = block == 1 ? split_step(at, unrolled) : std::pair(at, index(0));
        offset = offset + typed(start) / block * spacing;
        if (block > 1) offset = offset + typed(start) % block;
        step_offset = step_offset + typed(step) * spacing;
    }
    return cast(Type::I64, offset + step_offset);
}

Expr FlatBuffers::flatten(const Expr& expr, bool is_place) {
    if (!touches_buffers(expr)) return expr;
    if (expr->op == Op::Reference) return flat.contains(expr->variable) ? expr : reference(of(expr->variable).elements);
    Operands operands;
    for (const Expr& operand : expr->operands) operands.push_back(flatten(operand, takes_place(expr->op)));
    if (expr->op == Op::Offset) return operands[0]->operands[0];
    Expr rebuilt = with_operands(expr, std::move(operands));
    if (!is_buffer(expr->variable) || flat.contains(expr->variable)) return rebuilt;
    Expr element = load(of(expr->variable).elements, {offset_of(rebuilt)});
    if (expr->access.readable == Readable::InEveryLane) {
        ExprNode node = *element;
        node.access.readable = Readable::InEveryLane;
        element = make(std::move(node));
    }
    return is_place ? element : cast(expr->type, element);
}

void FlatBuffers::declare_dense(const Var& buffer, Block& out) {
    const StorageMap map = storage_map(*buffer);
    const std::vector<Expr> shape = shape_of(*buffer);
    Expr elements = map.row_length;
    for (size_t slot = map.strided.size(); slot-- > 0;) {
        const Var& stride = of(buffer).strides[slot];
        out.emplace_back(Declare{stride, elements});
        elements = size_product(load(stride), shape[map.strided[slot]]);
    }
    out.emplace_back(Declare{of(buffer).elements, elements});
}

void FlatBuffers::flatten(Block& block) {
    visit_stmts(block, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>(); loop && loop->unroll) unrolled.insert(loop->axis.index);
    });
    const auto declares_shaped = [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        return declaration && is_buffer(declaration->variable) && !flat.contains(declaration->variable);
    };
    rewrite_stmts(block, declares_shaped,
                  [&](Stmt&& stmt, Block& out) { declare_dense(stmt.as<Declare>()->variable, out); });
    edit_stmts(block, [&](Stmt& stmt) {
        auto* store = stmt.as<Store>();
        for (Expr* expr : expressions_of(stmt))
            *expr = flatten(*expr, stmt.is<Transfer>() || (store && expr == &store->target));
        if (store) store->value = cast(store->target->type, store->value);
    });
}

Expr elements_from(const Variable& buffer, size_t first) {
    const std::vector<Expr> shape = shape_of(buffer);
    Expr count = index(1);
    for (const Expr& length : std::span(shape).subspan(first)) count = size_product(count, length);
    return count;
}

} // namespace kgenc::ir
