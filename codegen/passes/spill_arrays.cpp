#include "codegen/passes/spill_arrays.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

int64_t size_of(const Var& array) {
    constexpr int64_t alignment = 8;
    return (array->elements() * bytes_of(array->type) + alignment - 1) / alignment * alignment;
}

/// Of the arrays that were moved from the functions that the block calls.
int64_t end_of_callees(Statements block) {
    int64_t end = 0;
    for (const FunctionRef& function : called_functions(block))
        visit_stmts(function->body, [&](const Stmt& stmt) {
            const auto* moved = stmt.as<Declare>();
            if (moved && moved->value && !moved->variable->extents.empty())
                end = std::max(end, moved->value->operands[0]->operands[0]->value.integer() + size_of(moved->variable));
        });
    return end;
}

} // namespace

int64_t ArraySpiller::spill(Block& block, int64_t kept, int64_t offset) const {
    int64_t end = offset;
    Block out;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) end = std::max(end, spill(*inner, kept, offset));
        auto* declaration = out.emplace_back(std::move(stmt)).as<Declare>();
        if (!declaration || declaration->variable->extents.empty()) continue;
        const int64_t bytes = size_of(declaration->variable);
        if (kept + bytes <= frame_bytes) {
            kept += bytes;
            continue;
        }
        declaration->value = unary(Op::Address, load(workspace, {index(offset)}));
        if (declaration->zeroed)
            out.emplace_back(
                Evaluate{intrinsic("clear", Type::Void, {reference(declaration->variable), index(bytes)})});
        offset += bytes;
        end = std::max(end, offset);
    }
    block = std::move(out);
    return end;
}

int64_t ArraySpiller::run_alone(Block& block) const { return spill(block, 0, end_of_callees(block)); }

int64_t ArraySpiller::run(Block& block) {
    rewrite_functions(block, done, [&](Function& function) { run_alone(function.body); });
    return run_alone(block);
}

} // namespace kgenc::ir
