#pragma once
#include "codegen/ir/type.hpp"

#include <cmath>
#include <limits>

namespace kgenc::interpreter {

/// A float sum kept in about twice the precision of a double, and what a sum in another order could come to.
class RunningSum {
public:
    void add(double term) {
        const double next = total + term, part = next - total;
        lost += (total - (next - part)) + (term - part);
        total = next;
        started = true;
    }
    /// As add, and keeps what the bounds need.
    void add(double term, double error);
    /// The last term was that sum, whose own terms could have been added in its place.
    void allow_for(const RunningSum& inner);

    bool is_started() const { return started; }
    double value() const { return std::isfinite(total) && std::isfinite(lost) ? total + lost : total; }

    /// The error of a reduction, which the language promises to be about as accurate as a pairwise sum.
    double reduction_error(ir::Type type) const;
    /// The error of additions made one at a time in any order, as into a `reduce(sum)` buffer.
    double atomic_error(ir::Type type) const;

private:
    double total = 0, lost = 0;
    double magnitude = 0;                                     ///< the sum of the finite terms' absolute values
    double inherited = 0;                                     ///< the sum of the terms' errors
    double quantum = std::numeric_limits<double>::infinity(); ///< a power of two that divides every term
    double count = 0;                                         ///< of terms that may not be zero
    bool started = false, has_negative_zero = false;

    double error(ir::Type type, double roundings) const;
};

} // namespace kgenc::interpreter
