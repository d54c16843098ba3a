// Most operations are monotonic or convex in each operand, so the furthest that a result can move is found by applying
// the operation itself to the ends of its operands' ranges. What a target may add of its own comes on top.
#include "codegen/interpreter/error_bounds.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kgenc::interpreter {

using namespace ir;

namespace {

/// OpenCL's 2.5 ulp, and our own rounding.
constexpr double f32_divide_ulp = 3;
/// The most combinations of integer operands that are tried one by one.
constexpr uint64_t most_trials = 128;

double largest(Type type) { return to_double(highest(type), type); }

/// One operation on operands that have errors.
class Estimate {
public:
    Estimate(const ExprNode& node, Operation operation, const std::array<Bounded, 3>& operands, Scalar result)
        : node(node), operation(operation), operands(operands), result(result), type(node.operands[0]->type),
          x(number(0)), y(number(1)), r(to_double(result, node.type)), ex(operands[0].error), ey(operands[1].error),
          inexact(ex > 0 || ey > 0 || operands[2].error > 0) {}

    double error() const {
        if (node.op == Op::Bitcast) return inexact || (is_float(type) && std::isnan(x)) ? unbounded : 0;
        if (is_float(type) && std::max({ex, ey, operands[2].error}) == unbounded) return unbounded;
        if (node.op == Op::Equal || node.op == Op::NotEqual) return may_differ_in_order() ? 1 : 0;
        return is_float(type) ? float_error() : integer_error();
    }

private:
    const ExprNode& node;
    Operation operation;
    const std::array<Bounded, 3>& operands;
    Scalar result;
    Type type;
    double x, y, r, ex, ey;
    bool inexact;

    Type type_of(size_t k) const { return k < node.operands.size() ? node.operands[k]->type : type; }
    double number(size_t k) const { return to_double(operands[k].value, type_of(k)); }
    std::array<Scalar, 2> ends(size_t k) const { return ends_of(operands[k], type_of(k)); }
    double low(size_t k) const { return to_double(ends(k)[0], type_of(k)); }
    double high(size_t k) const { return to_double(ends(k)[1], type_of(k)); }
    bool varies(size_t k) const { return ends(k)[0] != ends(k)[1]; }
    bool crosses_zero(size_t k) const { return varies(k) && low(k) <= 0 && high(k) >= 0; }

    double at_corners() const {
        if (!inexact) return 0;
        const std::array<std::array<Scalar, 2>, 3> range{ends(0), ends(1), ends(2)};
        double furthest = 0;
        for (unsigned corner = 0; corner < 1U << node.operands.size(); ++corner) {
            const Scalar moved = operation(range[0][corner & 1], range[1][(corner >> 1) & 1], range[2][corner >> 2]);
            furthest = std::max(furthest, distance(moved, result, node.type));
        }
        return furthest;
    }

    bool may_differ_in_order() const {
        const auto moves = [&](Op op) {
            const Operation compare = find_operation(op, Type::Bool, type);
            return compare(ends(0)[0], ends(1)[1], {}) != compare(ends(0)[1], ends(1)[0], {});
        };
        return moves(Op::Less) || moves(Op::Greater);
    }

    double integer_error() const {
        const uint64_t width = ends(0)[1].bits - ends(0)[0].bits, height = ends(1)[1].bits - ends(1)[0].bits;
        if (width >= most_trials || height >= most_trials || (width + 1) * (height + 1) > most_trials)
            return is_monotonic() ? at_corners() : unbounded;
        const uint64_t first = ends(0)[0].bits, second = ends(1)[0].bits;
        double furthest = 0;
        for (uint64_t i = 0; i <= width; ++i)
            for (uint64_t j = 0; j <= height; ++j)
                furthest = std::max(furthest, distance(operation({first + i}, {second + j}, {}), result, node.type));
        return furthest;
    }

    bool is_monotonic() const {
        switch (node.op) {
        case Op::Min:
        case Op::Max:
        case Op::Saturate: return true;
        case Op::ShiftRight:
        case Op::RoundShift:
        case Op::Divide:
        case Op::FloorDivide: return ey == 0;
        case Op::Cast: return is_float(node.type) || (node.type != Type::Bool && never_wraps(1, 0, 0));
        case Op::Negate: return never_wraps(-1, 0, 0);
        case Op::Add: return never_wraps(1, 1, 0);
        case Op::Subtract: return never_wraps(1, -1, 0);
        case Op::Multiply: return never_wraps(0, 0, 1);
        default: return is_comparison(node.op);
        }
    }

    /// Of an operation that means `of_x * x + of_y * y + of_both * x * y`.
    bool never_wraps(double of_x, double of_y, double of_both) const {
        for (const Scalar a : ends(0))
            for (const Scalar b : ends(1)) {
                const double u = to_double(a, type), v = to_double(b, type);
                const double meant = of_x * u + of_y * v + of_both * u * v;
                if (std::fabs(meant - to_double(operation(a, b, {}), node.type)) > largest(node.type) / 2) return false;
            }
        return true;
    }

    double float_error() const {
        switch (node.op) {
        case Op::Negate:
        case Op::Abs: return ex;
        case Op::Add:
        case Op::Subtract: return inexact ? after_rounding(ex + ey) : 0;
        case Op::Multiply: return product_error();
        case Op::Divide:
            return crosses_zero(1) ? unbounded : approximated(at_corners(), divides_exactly() ? 0 : f32_divide_ulp);
        case Op::Min:
        case Op::Max: return extreme_error();
        case Op::Math: return math_error();
        case Op::IsNan: return 0;
        default: return node.type == Type::Bool && node.op == Op::Cast && crosses_zero(0) ? 1 : at_corners();
        }
    }

    bool divides_exactly() const { return node.precise || type == Type::F64; }

    /// Where the true result may move by `moved`, and both we and the target round it.
    double after_rounding(double moved) const {
        if (!std::isfinite(x) || !std::isfinite(y)) return at_corners();
        const double reach = std::fabs(r) + moved;
        return reach < largest(type) ? moved + ulp(reach, type) : unbounded;
    }

    double product_error() const {
        if (inexact) {
            if (std::isinf(x) ? crosses_zero(1) : std::isinf(y) && crosses_zero(0)) return unbounded;
            if ((x == 0 && ex == 0) || (y == 0 && ey == 0)) return at_corners();
            return after_rounding(std::fabs(x) * ey + std::fabs(y) * ex + ex * ey);
        }
        if (node.precise || !std::isfinite(x) || !std::isfinite(y) || x == 0 || y == 0) return 0;
        // A target that fuses the product with an addition never rounds it.
        if (!std::isfinite(r)) return unbounded;
        constexpr double residue_may_underflow = 0x1p-960;
        return std::max(std::fabs(std::fma(x, y, -r)), std::fabs(r) < residue_may_underflow ? sign_of_zero : 0);
    }

    double extreme_error() const {
        if (x == 0 && y == 0 && !inexact) return distance(operands[0].value, operands[1].value, type);
        if (std::isnan(x) || std::isnan(y) || std::fabs(x - y) > ex + ey) return result == operands[0].value ? ex : ey;
        return std::max(ex, ey);
    }

    /// Where the true result may move by `moved`, and a target may miss it by `ulps` of at least `scale`.
    double approximated(double moved, double ulps, double scale = 0) const {
        if (ulps == 0 || moved == unbounded) return moved;
        if (std::isinf(r)) return is_barely_infinite() ? unbounded : 0;
        const bool is_special = x == 0 || !std::isfinite(x) || !std::isfinite(y);
        if (std::isnan(r) || (r == 0 && moved == 0 && is_special)) return 0;
        const double reach = std::fabs(r) + moved;
        const double bound = moved + (moved > 0 ? ulps + 1 : ulps) * ulp(std::max(reach, scale), type);
        return std::fabs(r) + bound <= largest(type) ? bound : unbounded;
    }

    bool is_barely_infinite() const {
        const auto is_finite_at = [&](double factor) {
            const Scalar nearby = from_double(x * factor, type);
            return std::isfinite(to_double(operation(nearby, operands[1].value, {}), type));
        };
        return is_finite_at(1 - 32 * ulp(1, type)) || is_finite_at(1 + 32 * ulp(1, type));
    }

    double math_error() const {
        const std::string_view name = node.text;
        if (name == "fmin" || name == "fmax") return extreme_error();
        if (name == "copysign" && std::isnan(y)) return 2 * std::fabs(x) + ex + sign_of_zero;
        const int ulps = name == "sqrt" && divides_exactly() ? 0 : find_math_function(name)->ulp;
        // No target bounds the relative error of lgamma near its roots, where terms of about this size cancel.
        const double scale = name == "lgamma" && std::isfinite(x) ? 1 + (x < 0 ? 4 * std::fabs(x) : 0) : 0;
        return approximated(inexact ? at_corners() + between_corners(name) : 0, ulps == 0 ? 0 : ulps + 1, scale);
    }

    /// How much further a function can move inside its operands' ranges than at their ends.
    double between_corners(std::string_view name) const {
        bool has_pole = false;
        if (name == "sin" || name == "cos") return varies(0) ? std::min(2.0, ex * ex) : 0;
        if (name == "atan2") return crosses_zero(0) && crosses_zero(1) ? 2 * std::numbers::pi : 0;
        if (name == "fmod" || name == "remainder") return sawtooth(name == "fmod" ? 1 : 0.5);
        if (name == "tan") has_pole = varies(0) && (ex > 0.5 || std::tan(low(0)) > std::tan(high(0)));
        if (name == "tgamma" || name == "lgamma") has_pole = varies(0) && std::ceil(low(0)) <= std::min(high(0), 0.0);
        if (name == "logb" || name == "ilogb") has_pole = crosses_zero(0);
        if (name == "pow") has_pole = (crosses_zero(0) && low(1) <= 0) || (low(0) < 0 && varies(1));
        return has_pole ? unbounded : 0;
    }

    /// For a remainder whose magnitude reaches `peak` times the divisor's.
    double sawtooth(double peak) const {
        if ((!varies(0) && !varies(1)) || !std::isfinite(r) || !std::isfinite(y)) return 0;
        if (crosses_zero(1)) return unbounded;
        const double slide = 2 * (ex + (ey == 0 ? 0 : (std::fabs(x / y) + 2) * ey));
        const bool may_jump = std::fabs(r) <= slide || std::fabs(r) + slide >= peak * std::fabs(y);
        return may_jump ? 2 * (std::fabs(y) + ey) : 0;
    }
};

} // namespace

std::array<Scalar, 2> ends_of(Bounded number, Type type) {
    if (number.error == 0) return {number.value, number.value};
    if (is_float(type)) {
        const double centre = to_double(number.value, type);
        return {from_double(centre - number.error, type), from_double(centre + number.error, type)};
    }
    const uint64_t reach = from_double(number.error, Type::U64).bits, bits = number.value.bits;
    return {Scalar{bits - std::min(reach, bits - lowest(type).bits)},
            Scalar{bits + std::min(reach, highest(type).bits - bits)}};
}

double distance(Scalar a, Scalar b, Type type) {
    if (a == b) return 0;
    if (!is_float(type)) {
        const bool ascending = is_signed(type) ? a.integer() < b.integer() : a.bits < b.bits;
        const auto gap = static_cast<double>(ascending ? b.bits - a.bits : a.bits - b.bits);
        return gap < 0x1p53 ? gap : std::nextafter(gap, unbounded);
    }
    const double x = to_double(a, type), y = to_double(b, type);
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y) ? 0 : unbounded;
    return std::max(std::fabs(x - y), sign_of_zero);
}

double ulp(double magnitude, Type type) {
    const int fraction_bits = type == Type::F64 ? 52 : type == Type::F32 ? 23 : type == Type::F16 ? 10 : 7;
    const int least_exponent = type == Type::F64 ? -1022 : type == Type::F16 ? -14 : -126;
    return std::ldexp(1.0, std::max(magnitude == 0 ? least_exponent : std::ilogb(magnitude), least_exponent) -
                               fraction_bits);
}

double error_of_either(Bounded chosen, Bounded other, Type type) {
    return std::max(chosen.error, distance(chosen.value, other.value, type) + other.error);
}

double error_of(const ExprNode& node, Operation operation, const std::array<Bounded, 3>& operands, Scalar result) {
    const bool exact_operands = operands[0].error == 0 && operands[1].error == 0 && operands[2].error == 0;
    if (exact_operands && !is_float(node.operands[0]->type)) return 0;
    return Estimate(node, operation, operands, result).error();
}

} // namespace kgenc::interpreter
