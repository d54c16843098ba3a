#include "backends/cpu/noted_combines.hpp"

#include "backends/cpu/split.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

bool combines(const Stmt& stmt) { return stmt.is<Store>() && stmt.as<Store>()->combine != Combine::None; }

} // namespace

bool can_note_combines(const Block& body) {
    constexpr int64_t most_combines = 3, costliest_point = 200;
    int64_t count = 0;
    visit_stmts(body, [&](const Stmt& stmt) { count += combines(stmt) ? 1 : 0; });
    return count <= most_combines && cost_of(body) <= costliest_point && !contains_stmt(body, [](const Stmt& stmt) {
               return !stmt.is<If>() && !combines(stmt) && contains_stmt(only(stmt), &combines);
           });
}

Block note_combines(Block& body, const Var& row, const Expr& place, const Axis& tasks, Block& host) {
    VarSet own = changed_variables(body);
    own.insert(row);
    const auto new_note = [&](const std::string& name, Type type) {
        const Var notes =
            declare_buffer(host, {.name = name, .type = type, .dimensions = {tasks.end, index(noted_run)}});
        return load(notes, {load(tasks.index), place});
    };
    Block before, later;
    const auto note = [&](Stmt stmt, Block& out, bool is_certain) {
        if (!combines(stmt)) return out.push_back(std::move(stmt));
        const Store& store = *stmt.as<Store>();
        const auto noted = [&](const std::string& name, const Expr& value) {
            if (is_invariant(value, own)) return value;
            const bool widens =
                value->op == Op::Cast && value->type == Type::I64 && is_integer(value->operands[0]->type);
            const Expr& narrow = widens ? value->operands[0] : value;
            const Expr kept = new_note(name, narrow->type);
            out.emplace_back(Store{kept, narrow});
            return cast(value->type, kept);
        };
        const Expr value = noted("values", store.value);
        std::vector<Expr> indices;
        for (const Expr& at : store.target->operands) indices.push_back(noted("places", at));
        Expr happens = boolean(true);
        if (!is_certain) {
            happens = new_note("happens", Type::Bool);
            before.emplace_back(Store{happens, boolean(false)});
            out.emplace_back(Store{happens, boolean(true)});
        }
        append_if(later, happens,
                  {Stmt(Store{with_operands(store.target, indices), value, store.combine}, stmt.location)});
    };
    Block notes;
    for (Stmt& stmt : body) {
        for (Block* branch : blocks_of(stmt))
            rewrite_stmts(*branch, [&](Stmt inner, Block& out) { note(std::move(inner), out, false); });
        note(std::move(stmt), notes, true);
    }
    body = std::move(before);
    append(body, std::move(notes));
    return later;
}

} // namespace kgenc::cpu
