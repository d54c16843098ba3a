#include "codegen/passes/pair_lanes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/inline_calls.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr Range half_word{0, UINT16_MAX};
constexpr int64_t both_halves = 0x10001;

/// A variable of the body is the same for both points, or is packed, or has a copy for each.
class LanePairer {
public:
    LanePairer(const Block& body, Var step, const VarSet& rows)
        : step(std::move(step)), rows(rows), ranges(variable_ranges(body, {})), varying(changed_variables(body)) {
        varying.insert(this->step);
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
            } else if (declaration && !varying.contains(declaration->variable)) {
                out.push_back(stmt);
            } else if (declaration && packed.contains(declaration->variable)) {
                out.emplace_back(Declare{packed.at(declaration->variable),
                                         declaration->value ? pack(declaration->value) : Expr(), declaration->zeroed});
                shared += operations * trips;
            } else if (const std::optional<Store> joined = store ? pair_store(*store) : std::nullopt) {
                out.emplace_back(*joined);
                shared += operations * trips;
            } else {
                for (const int lane : {0, 1}) append(out, in_lane(stmt, lane));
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

    bool fits(const Expr& expr) { return is_integer(expr->type) && ranges.of(expr).within(half_word); }

    static bool is_shared_loop(const Stmt& stmt) {
        return stmt.is<For>() && trip_count(axes_of(stmt)) && !stmt.as<For>()->step && !jumps_out(stmt.as<For>()->body);
    }

    void find_shared(Statements block, const VarSet& written) {
        for (const Stmt& stmt : block) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && !written.contains(declaration->variable) &&
                !mentions(declaration->value, varying))
                varying.erase(declaration->variable);
            if (!is_shared_loop(stmt)) continue;
            varying.erase(axes_of(stmt)[0].index);
            find_shared(stmt.as<For>()->body, written);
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
            if (is_shared_loop(stmt)) {
                unpack_where_needed(stmt.as<For>()->body);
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
        const bool is_extreme = op == Op::Min || op == Op::Max, is_shift = op == Op::ShiftLeft || op == Op::ShiftRight;
        if (op == Op::Multiply && !mentions(a, varying) && mentions(b, varying)) return pack_operation(op, b, a);
        const bool scales = (op == Op::Multiply && !mentions(b, varying) && fits(b)) ||
                            (is_shift && constant_value(b) >= 0 && constant_value(b) < 16);
        const bool is_lanewise =
            is_extreme || op == Op::Add || op == Op::Subtract || (op >= Op::BitAnd && op <= Op::BitXor);
        const Expr left = scales || is_lanewise ? pack(a) : Expr();
        const Expr right = !left ? Expr() : scales ? cast(Type::U32, b) : pack(b);
        if (!right) return {};
        operations++;
        if (is_extreme) return routine(op == Op::Min ? "pair_min" : "pair_max", Type::U16, Type::U32, {left, right});
        const Expr result = binary(op, left, right);
        return op == Op::ShiftRight ? exact(Op::BitAnd, result, (UINT16_MAX >> *constant_value(b)) * both_halves)
                                    : result;
    }

    /// Null unless the halves can be computed together.
    Expr pack(const Expr& expr) {
        if (!fits(expr)) return {};
        if (!mentions(expr, varying))
            return binary(Op::Multiply, cast(Type::U32, expr), number(Type::U32, both_halves));
        const std::vector<Expr>& operands = expr->operands;
        switch (expr->op) {
        case Op::Load:
            return packed.contains(expr->variable) && has_shared_subscripts(expr)
                       ? load(packed.at(expr->variable), operands)
                       : Expr();
        case Op::Cast: {
            const Expr value = pack(operands[0]);
            if (!value || ranges.of(operands[0]).fits(expr->type)) return value;
            return expr->type == Type::U8 ? exact(Op::BitAnd, value, UINT8_MAX * both_halves) : Expr();
        }
        case Op::Intrinsic:
            if (expr->text != "part_u8" || !rows.contains(operands[0]->variable)) return {};
            return routine("pair", Type::U8, Type::U32, {operands[0], next(operands[0]), operands[1]});
        case Op::Select: {
            const auto extreme = extreme_of(expr);
            return extreme ? pack_operation(*extreme, operands[1], operands[2]) : Expr();
        }
        default:
            return operands.size() == 2 && !expr->function ? pack_operation(expr->op, operands[0], operands[1])
                                                           : Expr();
        }
    }

    /// Nothing if each point must make the store for itself.
    std::optional<Store> pair_store(const Store& store) {
        const Var& variable = store.target->variable;
        if (packed.contains(variable))
            return Store{load(packed.at(variable), store.target->operands), pack(store.value)};
        if (!rows.contains(variable) || store.value->text != "with_byte_u32") return {};
        const std::vector<Expr>& operands = store.value->operands;
        const Expr pair = pack(operands[2]);
        if (!pair) return {};
        return Store{store.target, routine("with_pair", Type::U8, Type::U32, {operands[0], operands[1], pair})};
    }

    Block in_lane(const Stmt& stmt, int lane) {
        Block block{stmt}, halves;

        rewrite_exprs(block, [&](const Expr& expr) {
            if (expr->op != Op::Load) return expr;
            if (expr->variable == step) return expr + lane;
            if (!packed.contains(expr->variable)) return expr;
            const Expr word = load(packed.at(expr->variable), expr->operands);
            const Expr half =
                cast(expr->type, lane == 0 ? exact(Op::BitAnd, word, UINT16_MAX) : exact(Op::ShiftRight, word, 16));
            if (!expr->operands.empty()) return half;
            // A variable carries the range, which the word has lost.
            const Var named({.name = expr->variable->name + "_half",
                             .type = expr->type,
                             .limit = static_cast<int64_t>(ranges.of(expr).high)});
            halves.emplace_back(Declare{named, half});
            return load(named);
        });
        append(halves, std::move(block));
        if (lane == 1) rename(halves, seconds);
        return halves;
    }
};

} // namespace

std::optional<Block> pair_lanes(Block body, const Var& step, const VarSet& rows) {
    // Splitting and joining the halves costs about this much.
    constexpr int64_t least_gain = 6, costliest_body = 1024;
    if (cost_of(body) > costliest_body) return {};
    inline_calls(body, costliest_body);
    LanePairer pairer(body, step, rows);
    Block paired = pairer.write(body, 1);
    if (pairer.shared < least_gain) return {};
    return paired;
}

} // namespace kgenc::ir
