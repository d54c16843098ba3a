#include "codegen/interpreter/running_sum.hpp"

#include "codegen/interpreter/error_bounds.hpp"
#include "codegen/ir/arithmetic.hpp"

#include <bit>

namespace kgenc::interpreter {
namespace {

/// A target adds runs of terms one by one before it pairs them; this allows for a run and the tree above it.
constexpr double roundings_in_a_reduction = 128;

double lowest_bit(double value) {
    int exponent = 0;
    const auto digits = static_cast<uint64_t>(std::ldexp(std::fabs(std::frexp(value, &exponent)), 53));
    return std::ldexp(1.0, exponent - 53 + std::countr_zero(digits));
}

} // namespace

void RunningSum::add(double term, double error) {
    add(term);
    inherited += error;
    has_negative_zero |= term == 0 && std::signbit(term);
    if (term != 0 || error != 0) ++count;
    if (term == 0 || !std::isfinite(term)) return;
    magnitude += std::fabs(term);
    quantum = std::min(quantum, lowest_bit(term));
}

void RunningSum::allow_for(const RunningSum& inner) {
    count += std::max(inner.count - (inner.value() != 0 ? 1 : 0), 0.0);
    if (std::isfinite(inner.total)) magnitude += std::max(inner.magnitude - std::fabs(inner.value()), 0.0);
    quantum = std::min(quantum, inner.quantum);
}

double RunningSum::error(ir::Type type, double roundings) const {
    const double unit = ulp(1, type) / 2, reach = magnitude + inherited;
    const bool never_rounds = count <= 1 || (inherited == 0 && magnitude * unit <= quantum);
    const double bound = inherited + (never_rounds ? 0 : (roundings + 1) * unit * reach);
    if (bound == unbounded || (count > 1 && reach + bound > ir::to_double(ir::highest(type), type))) return unbounded;
    if (!std::isfinite(total)) return 0;
    return bound == 0 && count == 0 && has_negative_zero ? sign_of_zero : bound;
}

double RunningSum::reduction_error(ir::Type type) const {
    return error(type, std::min(count - 1, roundings_in_a_reduction));
}

double RunningSum::atomic_error(ir::Type type) const {
    constexpr double least_normal = std::numeric_limits<float>::min();
    // A bf16 is summed as an f32, and has the same least normal value.
    const bool may_flush =
        (type == ir::Type::F32 || type == ir::Type::BF16) && (quantum < least_normal || inherited > 0);
    return error(type, count - 1) + (may_flush ? 2 * count * least_normal : 0);
}

} // namespace kgenc::interpreter
