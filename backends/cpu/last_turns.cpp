#include "backends/cpu/last_turns.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The last index of an access that moves with the loop alone, and there only.
std::optional<Affine> moving_column(const Expr& access, const Var& turn, const IndexForms& forms) {
    if (!is_buffer(access->variable) || access->op != Op::Load || access->operands.empty() ||
        access->access.unproved != 0)
        return {};
    const std::span<const Expr> indices = access->indices();
    if (!std::all_of(indices.begin(), indices.end() - 1, [&](const Expr& at) { return forms.is_invariant(at); }))
        return {};
    auto column = forms.of(indices.back());
    return column && column->terms.size() == 1 && column->terms.contains(turn) ? column : std::nullopt;
}

void carry_from_last_turn(For& loop, Block& before) {
    const Var& turn = loop.axis.index;
    const IndexForms forms({turn}, loop.body);
    std::vector<Expr> certain = certain_accesses(loop.body);
    // The oldest comes first, so that a chain of them is carried whole.
    std::ranges::stable_sort(certain, {}, [&](const Expr& access) {
        const auto column = moving_column(access, turn, forms);
        return !column ? 0 : column->terms.at(turn) < 0 ? -column->constant : column->constant;
    });
    for (const Expr& now : certain) {
        const auto column = moving_column(now, turn, forms);
        if (!column) continue;
        const int64_t step = column->terms.at(turn);
        // Null for an access to another row, or one that moves otherwise.
        const auto distance_of = [&](const Expr& access) -> std::optional<int64_t> {
            const auto other = access->variable == now->variable ? moving_column(access, turn, forms) : std::nullopt;
            if (!other || other->terms != column->terms || !same(other->base, column->base) ||
                !std::equal(now->indices().begin(), now->indices().end() - 1, access->operands.begin(), same))
                return {};
            return column->constant - other->constant;
        };
        const auto is_last = [&](const Expr& access) { return distance_of(access) == step; };
        bool is_overwritten = false;
        visit_accesses(loop.body, [&](const Expr& access, bool written) {
            is_overwritten |=
                written && access->variable == now->variable && distance_of(access).value_or(step) == step;
        });
        const Expr first = binary(Op::Add, binary(Op::Add, column->base, index(column->constant - step)),
                                  binary(Op::Multiply, loop.axis.begin, index(step)));
        // The first turn's element either is sure to be read, or does not exist.
        const bool exists = constant_value(first).value_or(0) >= 0;
        if (is_overwritten || !contains_expr(loop.body, is_last) || (exists && std::ranges::none_of(certain, is_last)))
            continue;
        const Expr last = load(local(now->variable->name + "_last", now->type));
        std::vector<Expr> start(now->indices().begin(), now->indices().end());
        start.back() = first;
        before.emplace_back(Declare{last->variable});
        if (exists) append_if(before, less(loop.axis.begin, loop.axis.end), {Store{last, load(now->variable, start)}});
        rewrite_exprs(loop.body, [&](const Expr& access) { return is_last(access) ? last : access; });
        loop.body.emplace_back(Store{last, now});
        return carry_from_last_turn(loop, before);
    }
}

} // namespace

void carry_from_last_turns(Block& body) {
    Block out;
    for (Stmt& stmt : body) {
        auto* loop = stmt.as<For>();
        if (loop && !loop->step && loop->axis.index->type == Type::I64 && !jumps_out(loop->body) &&
            is_known({&loop->axis, 1}, {}))
            carry_from_last_turn(*loop, out);
        out.push_back(std::move(stmt));
    }
    body = std::move(out);
}

} // namespace kgenc::cpu
