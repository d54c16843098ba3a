#include "codegen/passes/row_gathers.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/divided_axes.hpp"
#include "codegen/passes/guard.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

class RowChoices {
public:
    RowChoices(Statements body, std::span<const TileAxis> tile, VarSet contested)
        : tile(tile), written(written_variables(body)), changing(changed_variables(body)) {
        written.merge(contested);
        for (const TileAxis& axis : tile)
            if (axis.size > 1) tiled.insert(axis.axis.index);
        changing.insert(tiled.begin(), tiled.end());
        changing.insert(written.begin(), written.end());
    }

    Block run(Block& body) {
        if (tiled.empty()) return {};
        rewrite_exprs(body, [&](const Expr& expr) { return goes_round(expr) ? in_first_lap(expr) : expr; });
        for (const TileAxis& axis : tile)
            if (axis.size > 1 && axis.is_on_grid) share_quotients(body, axis);
        if (tiled.size() == tile.size()) return std::move(choices);
        std::erase_if(body, [&](const Stmt& stmt) { return take(stmt); });
        rewrite_exprs(body, [&](const Expr& expr) { return is_row(expr) ? with_named_choice(expr) : expr; });
        return std::move(choices);
    }

private:
    std::span<const TileAxis> tile;
    VarSet written, changing, tiled;
    Block choices;
    Substitution starts; ///< of the tile in a row that wraps, by the row's length

    /// Whether the element exists at every point, whatever conditions surround the access.
    bool is_own(const Expr& access) const {
        for (size_t k = 0; k < access->variable->rank(); k++) {
            const auto covers = [&](const TileAxis& each) {
                return each.axis.index == scalar_of(access->operands[k]) &&
                       runs_to(each.axis, access->variable->dimensions[k]);
            };
            if (k >= access->variable->dimensions.size() || std::ranges::none_of(tile, covers)) return false;
        }
        return true;
    }

    bool is_steady(const Expr& value) const {
        return !mentions(value, changing) && !can_fault(value) && !contains(value, [&](const Expr& part) {
            if (part->op == Op::Load) return part->variable->rank() > 0 && !is_own(part);
            return part->op == Op::Call || is_division(part->op);
        });
    }

    /// Whether the access is to a row that the last axis may wrap round many times.
    bool goes_round(const Expr& access) const {
        const Axis& axis = tile.back().axis;
        return access->access.border == Border::Wrap && access->variable->dimensions.size() == 1 &&
               scalar_of(access->operands[0]) == axis.index && is_constant(axis.begin, 0) &&
               access->access.unproved == 1 && scalar_of(access->variable->dimensions[0]) &&
               scalar_of(access->variable->dimensions[0])->storage == Storage::Size;
    }

    Expr in_first_lap(const Expr& access) {
        const Expr& length = access->variable->dimensions[0];
        const Expr& origin = tile.back().origin;
        Expr& start = starts[scalar_of(length)];
        if (!start)
            start =
                declare(choices, "start", select(both(less(0, length), at_least(origin, 0)), origin % length, origin));
        std::vector<Expr> operands = access->operands;
        operands[0] = operands[0] - origin + start;
        return with_operands(access, std::move(operands));
    }

    void share_quotients(Block& body, const TileAxis& axis) {
        const Var& at = axis.axis.index;
        std::map<int64_t, Expr> quotients;
        rewrite_exprs(body, [&](const Expr& expr) {
            const int64_t whole = divisor_of(expr, at), divisor = std::max(whole, divisor_of(expr, at, true));
            if (divisor == 0 || divisor % axis.size != 0) return expr;
            Expr& quotient = quotients[divisor];
            if (!quotient) quotient = declare(choices, at->name + "_group", axis.origin / divisor);
            return whole != 0 ? quotient : at - quotient * divisor;
        });
    }

    bool take(const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (!declaration || !declaration->value || !is_integer(declaration->variable->type) ||
            written.contains(declaration->variable) || !touches_buffers(declaration->value) ||
            !is_steady(declaration->value))
            return false;
        changing.erase(declaration->variable);
        choices.push_back(stmt);
        return true;
    }

    bool is_row(const Expr& access) const {
        const Var& buffer = access->variable;
        if (access->op != Op::Load || !is_buffer(buffer) || buffer->dimensions.size() < 2 || written.contains(buffer))
            return false;
        const size_t row = buffer->dimensions.size() - 1;
        return access->access.border == Border::None && access->access.unproved >> row == 0 &&
               mentions(access->operands[row], tiled) &&
               std::ranges::all_of(access->indices().first(row), [&](const Expr& at) { return is_steady(at); });
    }

    Expr with_named_choice(const Expr& access) {
        std::vector<Expr> indices = access->operands;
        const std::vector<Expr>& dimensions = access->variable->dimensions;
        for (size_t k = 0; k + 1 < dimensions.size(); k++) {
            // One value stands for all that are outside, so that no address overflows.
            if ((access->access.unproved >> k & 1) != 0 || touches_buffers(indices[k]))
                indices[k] = declare(choices, "row",
                                     select(binary(Op::Inside, indices[k], dimensions[k]), indices[k], index(-1)));
        }
        Block guarded{Evaluate{with_operands(access, std::move(indices))}};
        if (is_checked(*access)) guard_accesses(guarded);
        return guarded[0].as<Evaluate>()->value;
    }
};

} // namespace

Block hoist_row_choices(Block& body, std::span<const TileAxis> tile, VarSet contested) {
    return RowChoices(body, tile, std::move(contested)).run(body);
}

} // namespace kgenc::ir
