#pragma once
// An error is how far a correct target's value may be from ours. An infinity or NaN with a finite error is certain.
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/expr.hpp"

#include <array>
#include <limits>

namespace kgenc::interpreter {

/// The value could be anything, NaN included.
constexpr double unbounded = std::numeric_limits<double>::infinity();
/// The error of a zero that could have either sign.
constexpr double sign_of_zero = std::numeric_limits<double>::denorm_min();

struct Bounded {
    ir::Scalar value;
    double error = 0;
};

/// The least and greatest values of the type that a target could have.
std::array<ir::Scalar, 2> ends_of(Bounded number, ir::Type type);

double distance(ir::Scalar a, ir::Scalar b, ir::Type type);
/// The spacing of a float type's values at this magnitude.
double ulp(double magnitude, ir::Type type);
/// The error of `chosen`, where a target may have taken `other` instead.
double error_of_either(Bounded chosen, Bounded other, ir::Type type);

/// The error of `result`, which `operation` made of the operands of `node`.
double error_of(const ir::ExprNode& node, ir::Operation operation, const std::array<Bounded, 3>& operands,
                ir::Scalar result);

} // namespace kgenc::interpreter
