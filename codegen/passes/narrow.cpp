#include "codegen/passes/narrow.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::ir {
namespace {

bool is_arithmetic(Op op) {
    return op == Op::Negate || op == Op::Abs || op == Op::Min || op == Op::Max || (op >= Op::Add && op <= Op::BitXor);
}

constexpr OpSet improvable =
    OpSet::between(Op::Add, Op::Abs) | OpSet{Op::Negate, Op::Select, Op::Saturate, Op::Shuffle, Op::Inside};

bool is_counter(const Var& variable) { return is_signed(variable->type) && variable->storage == Storage::Local; }

class Narrower {
public:
    Narrower(const Block& block, bool retypes) : retypes(retypes), assigned(written_variables(block)) {
        visit_exprs(block, OpSet::between(Op::Misalignment, Op::Address) | Op::Reference, [&](const Expr& expr) {
            referred.insert((takes_place(expr->op) ? expr->operands[0] : expr)->variable);
        });
        visit_stmts(block, [&](const Stmt& stmt) {
            if (const auto* transfer = stmt.as<Transfer>())
                referred.insert({transfer->to->variable, transfer->from->variable});
        });
        if (std::any_of(assigned.begin(), assigned.end(), is_counter)) whole_block = variable_ranges(block, {});
        assigned.insert(referred.begin(), referred.end());
    }

    void run(Block& block) {
        for (Stmt& stmt : block) {
            for (Expr* expr : expressions_of(stmt))
                *expr = rewrite(*expr, retypes ? improvable | Op::Load : improvable,
                                [&](const Expr& part) { return improve(part); });
            if (auto* store = stmt.as<Store>(); store && store->target->op == Op::Cast) {
                store->target = store->target->operands[0];
                store->value = cast(Type::I32, store->value);
            }
            if (auto* declaration = stmt.as<Declare>()) define(*declaration);
            if (auto* loop = stmt.as<For>()) define(*loop);
            for (Block* inner : blocks_of(stmt)) run(*inner);
        }
    }

private:
    bool retypes;
    VarSet assigned, referred;
    Ranges ranges, whole_block;
    IdMap<Var> narrowed;
    IdMap<Expr> widened; ///< what stands for each narrowed scalar

    Var retype(const Var& variable, Range range, bool fits) {
        Var result = variable;
        if (variable->type == Type::I64 && fits && retypes) {
            Variable copy = *variable;
            copy.type = Type::I32;
            result = narrowed[variable] = Var(std::move(copy));
            if (result->rank() == 0) widened[variable] = cast(Type::I64, load(result));
        }
        ranges.assume(result, range);
        return result;
    }

    void define(Declare& declaration) {
        const Var variable = declaration.variable;
        if (is_counter(variable) && assigned.contains(variable) && !referred.contains(variable)) {
            const Range range = whole_block.of(load(variable, std::vector<Expr>(variable->rank(), index(0))));
            declaration.variable = retype(variable, range, range.fits(Type::I32));
            if (declaration.value) declaration.value = cast(declaration.variable->type, declaration.value);
        }
        if (!declaration.value || !is_integer(variable->type) || is_buffer(variable) || assigned.contains(variable))
            return;
        Range range = ranges.of(declaration.value);
        if (variable->limit != 0)
            range = {std::clamp<Wide>(range.low, 0, variable->limit), std::clamp<Wide>(range.high, 0, variable->limit)};
        declaration.variable = retype(variable, range, range.fits(Type::I32));
        if (variable->limit != 0 && declaration.value->exact && range.fits(Type::I32))
            declaration.value = in_32_bits(declaration.value, true);
        declaration.value = cast(declaration.variable->type, declaration.value);
    }

    void define(For& loop) {
        const Range begin = ranges.of(loop.axis.begin), end = ranges.of(loop.axis.end);
        const Range step = loop.step ? ranges.of(loop.step) : Range{1, 1};
        const bool fits =
            begin.fits(Type::I32) && step.fits(Type::I32) && Range{end.low, end.high + step.high - 1}.fits(Type::I32);
        loop.axis.index = retype(loop.axis.index, {begin.low, std::max(begin.low, end.high - 1)}, fits);
        for (Expr* bound : {&loop.axis.begin, &loop.axis.end, &loop.step})
            if (*bound) *bound = cast(loop.axis.index->type, *bound);
    }

    /// Whether it is a 32-bit value that has only been widened.
    bool is_widened(const Expr& expr) {
        const bool narrow_source =
            expr->op == Op::Cast && !is_float(expr->operands[0]->type) && bytes_of(expr->operands[0]->type) <= 4;
        return expr->type == Type::I64 && (narrow_source || expr->op == Op::Constant) &&
               ranges.of(expr).fits(Type::I32);
    }

    /// The operation in 32 bits, if its operands and result allow.
    Expr in_32_bits(const Expr& expr, bool known_to_fit = false) {
        if (!retypes) return expr;
        const size_t first = expr->op == Op::Select ? 1 : 0;
        const auto is_narrow = [&](const Expr& operand) { return is_widened(operand); };
        if (!std::all_of(expr->operands.begin() + first, expr->operands.end(), is_narrow)) return expr;
        ExprNode node = *expr;
        for (Expr& operand : std::span(node.operands).subspan(first)) operand = cast(Type::I32, operand);
        if (expr->type == Type::Bool) return make(std::move(node));
        const bool shifts = expr->op >= Op::ShiftLeft && expr->op <= Op::RoundShift;
        if (!(known_to_fit || ranges.of(expr).fits(Type::I32)) ||
            (shifts && !ranges.of(expr->operands[1]).within({0, 31})))
            return expr;
        node.type = Type::I32;
        // Only a division, of the least value by -1, can be exact in 64 bits with a result that fits, yet not in 32.
        node.exact = node.exact && !(is_division(node.op) && ranges.of(expr->operands[1]).has(-1));
        return cast(Type::I64, make(std::move(node)));
    }

    /// A cheaper operation with the same result.
    Expr weaken(const Expr& expr) {
        if (expr->operands.size() != 2) return expr;
        const Expr &left = expr->operands[0], &right = expr->operands[1];
        const Range a = ranges.of(left), b = ranges.of(right);
        if ((expr->op == Op::Min || expr->op == Op::Max) && (a.high <= b.low || b.high <= a.low) && !can_fault(expr))
            return (a.high <= b.low) == (expr->op == Op::Min) ? left : right;
        if ((expr->op == Op::FloorDivide || expr->op == Op::Modulo) && a.low >= 0 && b.low >= 0) {
            ExprNode node = *expr;
            node.op = expr->op == Op::Modulo ? Op::Remainder : Op::Divide;
            return make(std::move(node));
        }
        const auto count = constant_value(right);
        // The target's compiler does not know the sign.
        if (is_division(expr->op) && is_signed(expr->type) && a.low >= 0 && count > 1 &&
            std::has_single_bit(static_cast<uint64_t>(*count)))
            return expr->op == Op::Divide ? exact(Op::ShiftRight, left, std::countr_zero(static_cast<uint64_t>(*count)))
                                          : exact(Op::BitAnd, left, *count - 1);
        if (expr->op == Op::Divide && expr->type == Type::I32 && a.low >= 0 && count > 1) {
            // For a small dividend, the product with the reciprocal fits in 32 bits.
            for (int shift = 1; (Wide{1} << shift) / *count * a.high < INT32_MAX - a.high && shift < 31; shift++) {
                const int64_t power = int64_t{1} << shift, multiplier = (power + *count - 1) / *count;
                if ((multiplier * *count - power) * a.high < power)
                    return exact(Op::ShiftRight, left * multiplier, shift);
            }
        }
        if (expr->op == Op::RoundShift && expr->exact && count) {
            const Wide half = Wide{1} << (*count - 1);
            if (Range{a.low, a.high + half}.fits(expr->type))
                return exact(Op::ShiftRight, left + static_cast<int64_t>(half), right);
        }
        return expr;
    }

    Expr improve_arithmetic(Expr expr) {
        if (!expr->exact && ranges.is_exact(expr)) {
            ExprNode node = *expr;
            node.exact = true;
            expr = make(std::move(node));
        }
        if (is_arithmetic(expr->op)) expr = weaken(expr);
        if (!is_arithmetic(expr->op) || expr->type != Type::I64) return expr;
        return in_32_bits(expr);
    }

    Expr improve_comparison(const Expr& expr) {
        const Expr &left = expr->operands[0], &right = expr->operands[1];
        if (!can_fault(expr)) {
            if (const Range truth = ranges.of(expr); truth.low == truth.high) return boolean(truth.low != 0);
            if (same(left, right))
                return boolean(expr->op == Op::Equal || expr->op == Op::LessEqual || expr->op == Op::GreaterEqual);
        }
        return in_32_bits(expr);
    }

    Expr improve(const Expr& expr) {
        if (expr->op == Op::Load) {
            if (const Expr* scalar = widened.find(expr->variable)) return *scalar;
            const Var* found = narrowed.find(expr->variable);
            return found ? cast(Type::I64, load(*found, expr->operands)) : expr;
        }
        if (expr->op == Op::Select && expr->type == Type::I64) return in_32_bits(expr);
        if (expr->op == Op::Shuffle && is_widened(expr->operands[0]))
            return cast(Type::I64, make({.op = Op::Shuffle,
                                         .type = Type::I32,
                                         .operands = {cast(Type::I32, expr->operands[0]), expr->operands[1]}}));
        if (expr->operands.empty() || !is_integer(expr->operands[0]->type)) return expr;
        if (is_comparison(expr->op) || expr->op == Op::Inside) return improve_comparison(expr);
        if (expr->op == Op::Saturate && ranges.of(expr->operands[0]).fits(expr->type))
            return cast(expr->type, expr->operands[0]);
        return is_arithmetic(expr->op) ? improve_arithmetic(expr) : expr;
    }
};

} // namespace

void narrow(Block& block) { Narrower(block, true).run(block); }

void mark_exact(Block& block) { Narrower(block, false).run(block); }

} // namespace kgenc::ir
