#include "codegen/passes/early_checks.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

/// The indices from `base + low` to `base + high` must be below `size`.
struct Stretch {
    Expr base, size;
    int64_t low = 0, high = 0;
};

class EarlyChecker {
public:
    EarlyChecker(const Block& body, std::span<const Axis> axes, const VarSet& changing)
        : footprints(axes, body), own(changed_variables(body)), changing(changing) {}

    /// False if the index must be checked where it is used.
    bool add(const Expr& at, const Expr& size) {
        std::vector<Expr> corners{at};
        for (const Var& variable : variables_of(at)) {
            const auto range = footprints.forms().loop_range(variable);
            if (!range) continue;
            ranges.assume(variable, {range->first, range->second});
            const size_t count = corners.size();
            for (size_t k = 0; k < count; k++) {
                corners.push_back(substitute(corners[k], {{variable, number(variable->type, range->second)}}));
                corners[k] = substitute(corners[k], {{variable, number(variable->type, range->first)}});
            }
        }
        if (!is_linear(at)) return false;
        for (const Expr& corner : corners) add_corner(corner, size);
        return true;
    }

    Expr condition() const {
        Expr holds = boolean(true);
        for (const auto& [base, size, low, high] : stretches) {
            holds = both(holds, binary(Op::Inside, binary(Op::Add, base, index(low)), size));
            if (high != low) holds = both(holds, binary(Op::Inside, binary(Op::Add, base, index(high)), size));
        }
        // Under the mask of the tests before it, each load would wait for them.
        return rewrite(holds, Op::Load, [](const Expr& access) {
            if (!is_buffer(access->variable)) return access;
            ExprNode node = *access;
            node.access.readable = Readable::InEveryLane;
            return make(std::move(node));
        });
    }

private:
    Footprints footprints;
    VarSet own;
    const VarSet& changing;
    Ranges ranges;
    std::vector<Stretch> stretches;

    /// Whether it can be worked out before the body, whatever conditions surround it there.
    bool is_early(const Expr& expr) const {
        return !mentions(expr, own) && !mentions(expr, changing) && !can_fault(expr) &&
               !contains(expr, [&](const Expr& part) {
                   if (part->op != Op::Load) return part->op == Op::Call || is_division(part->op);
                   const auto place = is_buffer(part->variable) ? footprints.locate(part) : std::nullopt;
                   return place ? !std::ranges::all_of(footprints.all()[place->footprint].spans, &Span::inside)
                                : part->variable->rank() > 0;
               });
    }

    /// In the indices of constant loops, so that its extremes are at their ends.
    bool is_linear(const Expr& expr) {
        if (is_early(expr) || footprints.forms().loop_range(scalar_of(expr))) return true;
        if (expr->type != Type::I64 || (expr->op != Op::Add && expr->op != Op::Multiply)) return false;
        const Expr &left = expr->operands[0], &right = expr->operands[1];
        if (expr->op == Op::Multiply && (!ranges.is_exact(expr) || (!is_early(left) && !is_early(right)))) return false;
        // A sum may wrap, but not all the way round between two ends that are in range.
        const auto is_short = [&](const Expr& part) {
            return is_early(part) || part->op == Op::Add || ranges.of(part).within({-largest_size, largest_size});
        };
        return is_linear(left) && is_linear(right) && is_short(left) && is_short(right);
    }

    void add_corner(Expr base, const Expr& size) {
        int64_t offset = 0;
        if (base->op == Op::Add && ranges.of(base->operands[1]).fits(Type::I32) && constant_value(base->operands[1])) {
            offset = constant_value(base->operands[1]).value_or(0);
            base = Expr(base->operands[0]);
        }
        const auto found = std::ranges::find_if(
            stretches, [&](const Stretch& other) { return same(other.base, base) && same(other.size, size); });
        Stretch& stretch =
            found == stretches.end() ? stretches.emplace_back(Stretch{base, size, offset, offset}) : *found;
        stretch.low = std::min(stretch.low, offset);
        stretch.high = std::max(stretch.high, offset);
    }
};

} // namespace

Expr check_early(Block& body, std::span<const Axis> axes, const VarSet& changing) {
    const auto is_wanted = [](const Expr& access) {
        return access->op == Op::Load && is_buffer(access->variable) && access->variable->rank() == 1 &&
               access->variable->extents.empty() && is_checked(*access);
    };
    if (!contains_expr(body, is_wanted)) return boolean(true);
    EarlyChecker checker(body, axes, changing);
    rewrite_exprs(body, [&](const Expr& access) {
        if (!is_wanted(access) || !checker.add(access->operands[0], access->variable->dimensions[0])) return access;
        ExprNode node = *access;
        node.access.unchecked = true;
        return make(std::move(node));
    });
    return checker.condition();
}

} // namespace kgenc::ir
