#include "codegen/analysis/prover/launch_conditions.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;

/// An estimate in F64 that is below this leaves I64 ample room for the estimate's rounding.
constexpr Wide safe_magnitude = 1'000'000'000'000'000'000;
constexpr int most_nodes = 2000;

Expr real(Wide value) { return ir::constant(Type::F64, ir::from_double(static_cast<double>(value), Type::F64)); }
Expr low_bits(Wide value) { return ir::index(static_cast<int64_t>(value)); }

Expr connect(const Formula& formula, ir::Callback<Expr(const Linear&)> comparison) {
    if (formula.kind == Formula::Kind::NotNegative) return comparison(formula.value);
    const bool all = formula.kind == Formula::Kind::All;
    Expr result = ir::boolean(all);
    for (const Formula& part : formula.parts)
        result = ir::binary(all ? Op::And : Op::Or, result, connect(part, comparison));
    return result;
}

/// `a && b || a && c` as `a && (b || c)`.
Formula factored(const Formula& formula) {
    if (formula.kind != Formula::Kind::Any) return formula;
    const auto in_every_case = [&](const Formula& part) {
        return std::all_of(formula.parts.begin(), formula.parts.end(), [&](const Formula& each) {
            return std::find(conjuncts(each).begin(), conjuncts(each).end(), part) != conjuncts(each).end();
        });
    };
    Formula common, cases = truth(false);
    for (const Formula& part : conjuncts(formula.parts.front()))
        if (in_every_case(part)) common = std::move(common) && part;
    for (const Formula& each : formula.parts) {
        Formula rest;
        for (const Formula& part : conjuncts(each))
            if (!in_every_case(part)) rest = std::move(rest) && part;
        cases = std::move(cases) || std::move(rest);
    }
    return std::move(common) && std::move(cases);
}

/// Writes a formula in the launcher's 64-bit arithmetic, which wraps and never faults.
class Writer {
public:
    explicit Writer(const Terms& terms) : terms(terms) {}

    /// True only where the formula is.
    Expr surely(const Formula& formula) {
        return connect(formula, [&](const Linear& value) {
            guards.clear();
            const Expr holds = not_negative(value);
            Expr guarded = ir::boolean(true);
            for (const Expr& guard : guards) guarded = ir::both(guarded, guard);
            return ir::both(guarded, holds);
        });
    }

private:
    const Terms& terms;
    std::vector<Expr> guards; ///< under which what has been written for one comparison is right
    int nodes = 0;

    Expr not_negative(const Linear& value) {
        if (magnitude(value.constant) > 2 * safe_magnitude) {
            guard(value - value.constant);
            return ir::boolean(value.constant > 0);
        }
        Linear larger, smaller;
        for (const Term& term : value.terms) {
            Linear& side = term.factor > 0 ? larger : smaller;
            side = side + Linear::of(term.atom) * magnitude(term.factor);
        }
        if (larger.is_constant()) return compare(Op::LessEqual, smaller, value.constant);
        if (smaller.is_constant()) return compare(Op::GreaterEqual, larger, -value.constant);
        if (value.constant == -1) return compare(Op::Less, smaller, larger);
        if (value.constant < 0) return compare(Op::LessEqual, smaller - value.constant, larger);
        return compare(Op::LessEqual, smaller, larger + value.constant);
    }

    Expr compare(Op op, const Linear& left, const Linear& right) {
        const Expr first = whole(left);
        return ir::binary(op, first, whole(right));
    }

    void guard(const Linear& value) {
        if (terms.range(value).within({-safe_magnitude, safe_magnitude})) return;
        const Expr small = ir::binary(Op::Less, estimate(value), real(safe_magnitude));
        if (std::none_of(guards.begin(), guards.end(), [&](const Expr& other) { return ir::same(other, small); }))
            guards.push_back(small);
    }

    /// An upper bound on the magnitude.
    Expr estimate(const Linear& value) {
        Expr sum = value.constant == 0 && !value.is_constant() ? Expr() : real(magnitude(value.constant));
        for (const Term& term : value.terms) {
            Expr size = estimate(terms[term.atom]);
            if (magnitude(term.factor) != 1) size = ir::binary(Op::Multiply, real(magnitude(term.factor)), size);
            sum = sum ? ir::binary(Op::Add, sum, size) : size;
        }
        return sum;
    }

    Expr estimate(const Atom& atom) {
        if (atom.kind == Atom::Kind::Product)
            return multiplied(atom, [&](const Linear& factor) { return estimate(factor); });
        const Expr value = ir::cast(Type::F64, written(atom));
        return atom.range.low >= 0 ? value : ir::unary(Op::Abs, value);
    }

    static Expr multiplied(const Atom& atom, ir::Callback<Expr(const Linear&)> write) {
        Expr product;
        for (const Linear& factor : atom.operands)
            product = product ? ir::binary(Op::Multiply, product, write(factor)) : write(factor);
        return product;
    }

    /// The value itself.
    Expr whole(const Linear& value) {
        if (!terms.range(value).within(range_of(Type::I64))) guard(value);
        return wrapped(value);
    }

    /// Its low 64 bits.
    Expr wrapped(const Linear& value) {
        Expr sum;
        for (const Term& term : value.terms) {
            const Expr atom = ir::cast(Type::I64, written(terms[term.atom]));
            const Expr part = ir::binary(Op::Multiply, low_bits(magnitude(term.factor)), atom);
            if (sum)
                sum = ir::binary(term.factor > 0 ? Op::Add : Op::Subtract, sum, part);
            else
                sum = term.factor > 0 ? part : ir::unary(Op::Negate, part);
        }
        if (!sum) return low_bits(value.constant);
        return ir::binary(value.constant < 0 ? Op::Subtract : Op::Add, sum, low_bits(magnitude(value.constant)));
    }

    /// In a type that holds it, but for a product.
    Expr written(const Atom& atom) {
        if (++nodes > most_nodes) throw TooComplex{};
        const std::vector<Linear>& operands = atom.operands;
        const auto typed = [&](const Linear& value) { return ir::cast(atom.type, wrapped(value)); };
        switch (atom.kind) {
        case Atom::Kind::Given: return atom.source;
        case Atom::Kind::Wrap: return typed(operands[0]);
        case Atom::Kind::Product: return multiplied(atom, [&](const Linear& factor) { return wrapped(factor); });
        case Atom::Kind::Quotient: return divided(Op::FloorDivide, operands[0], operands[1]);
        case Atom::Kind::Modulo: return divided(Op::Modulo, operands[0], operands[1]);
        case Atom::Kind::Opaque: {
            const Expr first = typed(operands[0]);
            return operands.size() == 1 ? ir::unary(atom.op, first) : ir::binary(atom.op, first, typed(operands[1]));
        }
        case Atom::Kind::Choice: {
            const Expr test = connect(atom.test, [&](const Linear& value) { return not_negative(value); });
            const Expr then = whole(operands[0]);
            return ir::select(test, then, whole(operands[1]));
        }
        default: throw std::logic_error("a launch condition depends on what is not known at launch");
        }
    }

    Expr divided(Op op, const Linear& value, const Linear& divisor) {
        // The low bits of a number do not depend on the high ones that wrapping loses.
        const Wide by = divisor.constant;
        if (op == Op::Modulo && divisor.is_constant() && (by & (by - 1)) == 0 && by <= power_of_two(64))
            return ir::cast(Type::U64, ir::binary(Op::BitAnd, wrapped(value), low_bits(by - 1)));
        if (terms.range(value).within(range_of(Type::U64)) && !terms.range(value).within(range_of(Type::I64)))
            return divided_in(Type::U64, op, wrapped(value), divisor);
        return divided_in(Type::I64, op, whole(value), divisor);
    }

    Expr divided_in(Type type, Op op, const Expr& value, const Linear& divisor) {
        const Expr by = whole(divisor);
        const Expr result = ir::binary(op, ir::cast(type, value), ir::cast(type, by));
        if (terms.range(divisor).low > 0) return result;
        return ir::select(ir::binary(Op::Greater, by, ir::index(0)), result, ir::number(type, 0));
    }
};

} // namespace

void LaunchConditions::refuse(const Formula& formula, std::string message, Location location) {
    if (formula.is_false() || refused.contains(formula)) return;
    requirements.emplace_back(ir::Require{Writer(terms).surely(!factored(formula)), std::move(message)}, location);
    refused.insert(formula);
}

} // namespace kgenc::prover
