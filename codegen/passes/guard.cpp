#include "codegen/passes/guard.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

namespace kgenc::ir {
namespace {

/// An access that is safe where both conditions hold.
struct Guarded {
    Expr access;
    Expr in_range = boolean(true);      ///< else it faults
    Expr within_border = boolean(true); ///< else it reads the border's value
};

Guarded guard(const Expr& access) {
    const Variable& array = *access->variable;
    const Access& how = access->access;
    const std::vector<Expr> shape = shape_of(array);
    Guarded guarded;
    ExprNode node = *access;
    node.operands.resize(shape.size());
    node.access = {.unique = how.unique, .unchecked = how.unchecked, .readable = how.readable};
    for (size_t k = 0; k < shape.size(); k++) {
        // An index reports its own fault even where the border's value stands in for the element.
        if (how.border == Border::Value && can_fault(node.operands[k])) {
            const Expr fits = binary(Op::Inside, node.operands[k], shape[k]);
            guarded.in_range = both(guarded.in_range, either(fits, negation(fits)));
        }
        if ((how.unproved >> k & 1) == 0) continue;
        const Border border = k < array.dimensions.size() ? how.border : Border::None;
        const Expr inside = binary(Op::Inside, node.operands[k], shape[k]);
        if (border == Border::Value)
            guarded.within_border = both(guarded.within_border, inside);
        else if (border != Border::None)
            node.operands[k] = bordered(border, node.operands[k], shape[k]);
        else if (!how.unchecked)
            guarded.in_range = both(guarded.in_range, inside);
    }
    guarded.in_range = check(guarded.in_range, fmt::format("an index is outside {}", array.name), access->location);
    guarded.access = make(std::move(node));
    return guarded;
}

/// Guards the accesses that `wanted` picks, and passes each safe access through `finish`. Only the trees that have
/// the flag `mark` are searched.
class AccessGuard {
public:
    AccessGuard(bool Contents::*mark, Callback<bool(const Expr&)> wanted, Callback<Expr(const Expr&)> finish)
        : mark(mark), wanted(wanted), finish(finish) {}

    void run(Block& block) const {
        const auto is_marked = [&](const Stmt& stmt) {
            return std::ranges::any_of(expressions_of(stmt), [&](const Expr* root) { return (*root)->contents.*mark; });
        };
        rewrite_stmts(block, is_marked, [&](Stmt&& stmt, Block& out) {
            if (auto* store = stmt.as<Store>(); store && wanted(store->target)) {
                guard_store(std::move(*store), stmt.location, out);
                return;
            }
            for (Expr* expr : expressions_of(stmt)) *expr = guard_reads(*expr);
            out.push_back(std::move(stmt));
        });
    }

private:
    bool Contents::*mark;
    Callback<bool(const Expr&)> wanted;
    Callback<Expr(const Expr&)> finish;

    Expr guard_reads(const Expr& root) const {
        return rewrite(root, Op::Load, [&](const Expr& expr) {
            if (!wanted(expr)) return expr;
            const Guarded guarded = guard(expr);
            Expr value = finish(guarded.access);
            if (expr->access.border == Border::Value)
                value = select(guarded.within_border, value, expr->operands.back());
            return select(guarded.in_range, value, number(expr->type, 0));
        });
    }

    void guard_store(Store store, Location location, Block& out) const {
        store.value = guard_reads(store.value);
        std::vector<Expr> indices;
        for (const Expr& at : store.target->operands) indices.push_back(guard_reads(at));
        const Guarded guarded = guard(with_operands(store.target, std::move(indices)));
        // A dropped write still evaluates its value, which may have effects of its own.
        const bool calls = store.value->contents.call;
        if (calls && !constant_value(guarded.in_range)) store.value = declare(out, "value", store.value);
        store.target = finish(guarded.access);
        append_if(out, guarded.in_range, {Stmt(std::move(store), location)});
    }
};

Expr pool_access(const Expr& access) {
    const Variable& view = *access->variable;
    const auto indices = access->indices();
    const std::vector<Expr> point(indices.begin(), indices.begin() + std::ssize(view.dimensions));
    Expr at = cast(Type::I64, load(view.offsets, point));
    // The tables hold the caller's data, so this arithmetic may wrap.
    if (view.steps)
        at = binary(Op::Add, at, binary(Op::Multiply, cast(Type::I64, load(view.steps, point)), indices[point.size()]));
    if (!view.extents.empty()) at = binary(Op::Add, at, indices.back() * view.block);
    ExprNode node = *access;
    node.variable = view.pool;
    node.operands = {at};
    node.access.unproved = 1;
    return make(std::move(node));
}

} // namespace

Expr bordered(Border border, const Expr& at, const Expr& size) {
    const Expr last = size - 1;
    if (border == Border::Clamp) return minimum(maximum(at, 0), last);
    // The division is slow, and few reads need it.
    const Expr outside = border == Border::Wrap
                             ? exact(Op::Modulo, at, size)
                             : last - unary(Op::Abs, exact(Op::Modulo, at, maximum(last * 2, 1)) - last);
    return select(binary(Op::Inside, at, size), at, outside);
}

void guard_accesses(Block& block) {
    const auto wanted = [](const Expr& access) {
        return access->access.unproved != 0 || access->access.border != Border::None;
    };
    const auto finish = [](const Expr& access) { return access; };
    AccessGuard(&Contents::border, wanted, finish).run(block);
}

void lower_views(Block& block) {
    const auto wanted = [](const Expr& access) { return access->variable->layout == Layout::View; };
    const auto finish = [](const Expr& access) { return pool_access(access); };
    AccessGuard(&Contents::buffer, wanted, finish).run(block);
}

} // namespace kgenc::ir
