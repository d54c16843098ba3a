#include "backends/gpu/divisions.hpp"

#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/routines.hpp"

namespace kgenc::gpu {

using namespace ir;

namespace {

struct Multiplier {
    Expr magic, shift;
};

Expr multiplied(const Expr& division, const Multiplier& by, bool may_be_negative) {
    const Expr &dividend = division->operands[0], &divisor = division->operands[1];
    const Type type = division->type, bits = by.magic->type;
    const bool wants_rest = division->op == Op::Remainder || division->op == Op::Modulo;
    Expr result = !may_be_negative ? routine("quotient", bits, type, {cast(bits, dividend), by.magic, by.shift})
                  : division->op < Op::FloorDivide
                      ? routine("cut_quotient", type, type, {dividend, by.magic, by.shift, divisor})
                      : routine("floor_quotient", type, type, {dividend, by.magic, by.shift});
    if (division->exact) return wants_rest ? dividend - result * divisor : result;
    if (wants_rest) result = binary(Op::Subtract, dividend, binary(Op::Multiply, result, divisor));
    return binary(Op::Multiply, result, cast(type, check(unequal(divisor, 0), "division by zero", division->location)));
}

} // namespace

void divide_by_multiplying(Block& device, Substitution& arguments) {
    std::map<std::pair<Var, Type>, Multiplier> multipliers;
    const OpSet divisions{Op::Divide, Op::Remainder, Op::FloorDivide, Op::Modulo};
    bool has_others = false;
    visit_exprs(device, divisions,
                [&](const Expr& expr) { has_others = has_others || (is_signed(expr->type) && !expr->exact); });
    Ranges ranges = has_others ? variable_ranges(device, {}) : Ranges();
    rewrite_exprs(device, divisions, [&](const Expr& expr) {
        if (!is_signed(expr->type) || (expr->exact && expr->op >= Op::FloorDivide)) return expr;
        const Expr& given = expr->operands[1];
        const Var divisor = scalar_of(given->op == Op::Cast && expr->type == Type::I64 ? given->operands[0] : given);
        // The dividend may be evaluated twice.
        if (!divisor || (!arguments.contains(divisor) && divisor->storage != Storage::Size) ||
            (!expr->exact && expr->contents.call))
            return expr;
        const Type bits = integer_type(bytes_of(expr->type), false);
        const auto parameter = [&](const std::string& what, Type type) {
            const Var variable({.name = divisor->name + "_" + what, .type = type, .storage = Storage::Value});
            arguments[variable] = routine("division_" + what, bits, type, {substitute(given, arguments)});
            return load(variable);
        };
        Multiplier& by = multipliers[{divisor, bits}];
        if (!by.magic) by = {parameter("magic", bits), parameter("shift", Type::U32)};
        // Only the compiler's own divisions are exact with a size for a divisor, and their dividends are not negative.
        return multiplied(expr, by, !expr->exact && ranges.of(expr->operands[0]).low < 0);
    });
}

} // namespace kgenc::gpu
