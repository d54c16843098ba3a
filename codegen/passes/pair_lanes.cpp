#include "codegen/passes/pair_lanes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/inline_calls.hpp"
#include "codegen/passes/pair_arithmetic.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A variable of the body is the same for both points, or is packed, or has a copy for each.
class LanePairer {
public:
    LanePairer(const Block& body, Var step, const VarSet& rows)
        : step(std::move(step)), rows(rows), ranges(variable_ranges(body, {})), varying(changed_variables(body)) {
        varying.insert(this->step);
        const auto has = [&](Op op) {
            return contains_expr(body, [&](const Expr& expr) {
                return expr->op == op || (expr->op == Op::Select && extreme_of(expr) == op);
            });
        };
        sorts = has(Op::Min) && has(Op::Max);
        find_shared(body, written_variables(body));
        for (const Var& variable : declared_variables(body)) {
            if (!varying.contains(variable)) continue;
            seconds[variable] = local(variable->name + "_next", variable->type, variable->extents);
            const std::vector<Expr> first(variable->rank(), index(0));
            if (fits(load(variable, first))) packed[variable] = local(variable->name, Type::U32, variable->extents);
        }
        visit_exprs(body, [&](const Expr& expr) {
            if (expr->op == Op::Reference) packed.erase(expr->variable);
        });
        for (size_t count = SIZE_MAX; count != packed.size();) {
            count = packed.size();
            unpack_where_needed(body);
        }
    }

    /// Operations that serve both points.
    int64_t shared = 0;

    Block write(Statements block, int64_t trips) {
        Block out;
        for (const Stmt& stmt : block) {
            const auto* declaration = stmt.as<Declare>();
            const auto* store = stmt.as<Store>();
            operations = 0;
            if (is_shared_loop(stmt)) {
                For loop = *stmt.as<For>();
                loop.body = write(loop.body, trips * trip_count(axes_of(stmt)).value_or(1));
                out.emplace_back(std::move(loop));
            } else if (is_shared_branch(stmt)) {
                const If& branch = *stmt.as<If>();
                Block then = write(branch.then, trips);
                out.emplace_back(If{branch.condition, std::move(then), write(branch.otherwise, trips)});
            } else if (declaration && !varying.contains(declaration->variable)) {
                out.push_back(stmt);
            } else if (declaration && packed.contains(declaration->variable)) {
                out.emplace_back(Declare{packed.at(declaration->variable),
                                         declaration->value ? pack(declaration->value).word : Expr(),
                                         declaration->zeroed});
                shared += operations * trips;
            } else if (const std::optional<Store> joined = store ? pair_store(*store) : std::nullopt) {
                out.emplace_back(*joined);
                shared += operations * trips;
            } else {
                Stmt rest = stmt;
                if (Expr* value = store         ? &rest.as<Store>()->value
                                  : declaration ? &rest.as<Declare>()->value
                                                : nullptr;
                    value && *value)
                    *value = set_aside_pairs(*value, trips, out);
                for (const int lane : {0, 1}) append(out, in_lane(rest, lane));
            }
        }
        return out;
    }

private:
    Var step;
    const VarSet& rows;
    Ranges ranges;
    VarSet varying;
    Renaming packed, seconds;
    int64_t operations = 0;
    bool sorts = false; ///< so the units that compare would be the busiest

    bool fits(const Expr& expr) {
        return !is_float(expr->type) && expr->type != Type::Void && fits_in_pair(ranges.of(expr));
    }

    static bool is_shared_loop(const Stmt& stmt) {
        return stmt.is<For>() && trip_count(axes_of(stmt)) && !stmt.as<For>()->step && !jumps_out(stmt.as<For>()->body);
    }

    bool is_shared_branch(const Stmt& stmt) const {
        return stmt.is<If>() && !mentions(stmt.as<If>()->condition, varying);
    }

    void find_shared(Statements block, const VarSet& written) {
        for (const Stmt& stmt : block) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && !written.contains(declaration->variable) &&
                !mentions(declaration->value, varying))
                varying.erase(declaration->variable);
            if (!is_shared_loop(stmt) && !is_shared_branch(stmt)) continue;
            for (const Axis& axis : axes_of(stmt)) varying.erase(axis.index);
            for (const Block* inner : blocks_of(stmt)) find_shared(*inner, written);
        }
    }

    bool has_shared_subscripts(const Expr& access) const {
        return std::none_of(access->operands.begin(), access->operands.end(),
                            [&](const Expr& at) { return mentions(at, varying); });
    }

    void unpack_where_needed(Statements block) {
        for (const Stmt& stmt : block) {
            const auto* declaration = stmt.as<Declare>();
            const auto* store = stmt.as<Store>();
            if (is_shared_loop(stmt) || is_shared_branch(stmt)) {
                for (const Block* inner : blocks_of(stmt)) unpack_where_needed(*inner);
            } else if (declaration) {
                if (declaration->value && !pack(declaration->value)) packed.erase(declaration->variable);
            } else if (!store || !has_shared_subscripts(store->target) || !pack(store->value)) {
                for (const Var& variable : changed_variables(only(stmt))) packed.erase(variable);
            }
        }
    }

    Expr next(const Expr& expr) const { return substitute(expr, {{step, step + 1}}); }

    /// `a < b ? a : b` and its kin.
    static std::optional<Op> extreme_of(const Expr& choice) {
        const Expr& test = choice->operands[0];
        if (test->op < Op::Less || test->op > Op::GreaterEqual) return {};
        const auto is = [&](size_t side, size_t branch) {
            return same(test->operands[side], cast(test->operands[side]->type, choice->operands[branch]));
        };
        const bool takes_left = is(0, 1) && is(1, 2);
        if (!takes_left && !(is(0, 2) && is(1, 1))) return {};
        return takes_left == (test->op <= Op::LessEqual) ? Op::Min : Op::Max;
    }

    Expr pack_operation(Op op, const Expr& a, const Expr& b) {
        if (op == Op::Multiply && !mentions(a, varying) && mentions(b, varying)) return pack_operation(op, b, a);
        const Pair left = pack(a), right = left ? pack(b) : Pair();
        if (!right) return {};
        if (op == Op::Multiply) return mentions(b, varying) ? Expr() : binary(op, left.word, cast(Type::U32, b));
        return op == Op::Max && sorts ? pair_max_by_adding(left, right) : pair_operation(op, left, right);
    }

    Expr pack_unary(const Expr& expr) {
        const Pair value = pack(expr->operands[0]);
        if (!value) return {};
        switch (expr->op) {
        case Op::Cast:
            if (value.range.fits(expr->type)) return value.word;
            if (expr->type == Type::Bool) return pair_operation(Op::NotEqual, value, pair_of(0));
            return expr->type == Type::U8 ? pair_bytes(value) : Expr();
        case Op::Saturate: return pair_clamp(value, range_of(expr->type));
        case Op::Negate: return pair_operation(Op::Subtract, pair_of(0), value);
        case Op::Not: return pair_operation(Op::BitXor, value, pair_of(1));
        case Op::Abs: return pair_abs(value);
        default: return {};
        }
    }

    Expr pack_varying(const Expr& expr) {
        const Operands& operands = expr->operands;
        switch (expr->op) {
        case Op::Load:
            return packed.contains(expr->variable) && has_shared_subscripts(expr)
                       ? load(packed.at(expr->variable), operands)
                       : Expr();
        case Op::Intrinsic:
            if ((expr->text != "part_u8" && expr->text != "signed_byte_i32") || !rows.contains(operands[0]->variable))
                return {};
            return pair_of_bytes(operands[0], next(operands[0]), operands[1], is_signed(expr->type));
        case Op::Call: return {};
        default: break;
        }
        operations += expr->op == Op::Cast ? 0 : 1;
        if (operands.size() == 1) return pack_unary(expr);
        if (expr->op != Op::Select)
            return operands.size() == 2 && !hides_accesses(expr) ? pack_operation(expr->op, operands[0], operands[1])
                                                                 : Expr();
        if (const auto extreme = extreme_of(expr)) return pack_operation(*extreme, operands[1], operands[2]);
        if (hides_accesses(expr)) return {};
        const Pair condition = pack(operands[0]), then = pack(operands[1]), otherwise = pack(operands[2]);
        return condition && then && otherwise ? pair_select(condition, then, otherwise) : Expr();
    }

    /// Whether an operand is safe to evaluate only where the first allows.
    bool hides_accesses(const Expr& expr) const {
        const auto is_guarded = [&](const Expr& part) {
            if (part->op == Op::Load) return !part->operands.empty() && !rows.contains(part->variable);
            return part->op == Op::Call || (is_division(part->op) && constant_value(part->operands[1]) <= 0);
        };
        return short_circuits(expr->op) && std::any_of(expr->operands.begin() + 1, expr->operands.end(),
                                                       [&](const Expr& lazy) { return contains(lazy, is_guarded); });
    }

    /// Null unless the halves can be computed together.
    Pair pack(const Expr& expr) {
        if (!fits(expr)) return {};
        return mentions(expr, varying) ? Pair{pack_varying(expr), ranges.of(expr)} : pair_of(expr, ranges.of(expr));
    }

    /// Declares the largest parts of a value that are worth computing as pairs, and gives what is left for each point.
    Expr set_aside_pairs(const Expr& value, int64_t trips, Block& out) {
        constexpr int64_t worth_splitting = 2;
        if (value->op == Op::Load || !mentions(value, varying)) return value;
        operations = 0;
        if (const Pair pair = pack(value); pair && operations >= worth_splitting) {
            const Var part = local("part", value->type);
            ranges.assume(part, pair.range);
            out.emplace_back(Declare{packed[part] = local("pair", Type::U32), pair.word});
            shared += operations * trips;
            return load(part);
        }
        std::vector<Expr> operands = value->operands;
        for (Expr& operand : std::span(operands).first(short_circuits(value->op) ? 1 : operands.size()))
            operand = set_aside_pairs(operand, trips, out);
        return with_operands(value, std::move(operands));
    }

    /// Nothing if each point must make the store for itself.
    std::optional<Store> pair_store(const Store& store) {
        const Var& variable = store.target->variable;
        if (packed.contains(variable))
            return Store{load(packed.at(variable), store.target->operands), pack(store.value).word};
        if (!rows.contains(variable) || store.value->text != "with_byte_u32") return {};
        const Operands& operands = store.value->operands;
        // Only the low byte is stored, which a conversion leaves as it is.
        const Pair pair = pack(operands[2]->op == Op::Cast ? operands[2]->operands[0] : operands[2]);
        if (!pair) return {};
        return Store{store.target,
                     routine("with_pair", Type::U8, Type::U32,
                             {operands[0], operands[1], pair.range.low < 0 ? pair_bytes(pair) : pair.word})};
    }

    Block in_lane(const Stmt& stmt, int lane) {
        Block block{stmt}, halves;

        rewrite_exprs(block, [&](const Expr& expr) {
            if (expr->op != Op::Load) return expr;
            if (expr->variable == step) return expr + lane;
            if (!packed.contains(expr->variable)) return expr;
            const Range range = ranges.of(expr);
            const int64_t bias = bias_of(range);
            Expr half = cast(Type::I32, biased_half({load(packed.at(expr->variable), expr->operands), range}, lane));
            if (expr->operands.empty()) {
                // A variable carries the range, which the word has lost.
                const Var named({.name = expr->variable->name + "_half",
                                 .type = Type::I32,
                                 .limit = static_cast<int64_t>(range.high + bias)});
                halves.emplace_back(Declare{named, half});
                half = load(named);
            }
            return cast(expr->type, half - bias);
        });
        append(halves, std::move(block));
        if (lane == 1) rename(halves, seconds);
        return halves;
    }
};

} // namespace

std::optional<Block> pair_lanes(Block body, const Var& step, const VarSet& rows) {
    // Splitting and joining the halves costs about this much.
    constexpr int64_t least_gain = 6, costliest_body = 8192, costliest_inlined = 1024;
    if (cost_of(body) > costliest_body) return {};
    inline_calls(body, costliest_inlined);
    LanePairer pairer(body, step, rows);
    Block paired = pairer.write(body, 1);
    if (pairer.shared < least_gain) return {};
    return paired;
}

} // namespace kgenc::ir
