#pragma once
// Linear forms over atoms, and conditions on them. Their integers are the mathematical ones: nothing wraps.
#include "codegen/ir/traverse.hpp"

#include <compare>
#include <optional>

namespace kgenc::prover {

using Wide = __int128;
/// An atom of a `Terms`.
using AtomId = int;

/// Thrown where a number or a problem outgrows the prover. Whoever catches it falls back to the safe answer.
struct TooComplex {};

constexpr Wide power_of_two(int exponent) { return Wide{1} << exponent; }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }
/// The divisor is positive.
constexpr Wide floor_divide(Wide value, Wide divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

struct Interval {
    /// A low end of `-endless` or a high end of `endless` is no bound at all.
    static constexpr Wide endless = power_of_two(120);
    Wide low = -endless, high = endless;

    bool within(const Interval& other) const { return low >= other.low && high <= other.high; }
};
Interval operator+(const Interval& left, const Interval& right);
Interval operator*(const Interval& left, const Interval& right);
Interval operator*(const Interval& values, Wide factor);
/// Of an integer type or bool.
Interval range_of(ir::Type type);

struct Term {
    AtomId atom;
    Wide factor;
    auto operator<=>(const Term&) const = default;
};

struct Linear {
    std::vector<Term> terms; ///< by rising atom; no factor is 0
    Wide constant = 0;

    Linear(Wide constant = 0) : constant(constant) {}
    static Linear of(AtomId atom);
    bool is_constant() const { return terms.empty(); }
    Wide factor_of(AtomId atom) const;
    /// The atom that this is, if it is no more than one.
    std::optional<AtomId> lone_atom() const;
    auto operator<=>(const Linear&) const = default;
};
Linear operator+(const Linear& left, const Linear& right);
Linear operator-(const Linear& left, const Linear& right);
Linear operator-(const Linear& value);
Linear operator*(const Linear& value, Wide factor);

/// The default is true.
struct Formula {
    enum class Kind : uint8_t { All, Any, NotNegative };
    Kind kind = Kind::All;
    Linear value;               ///< of NotNegative
    std::vector<Formula> parts; ///< of All and Any; none is of the same kind

    bool is_true() const { return kind == Kind::All && parts.empty(); }
    bool is_false() const { return kind == Kind::Any && parts.empty(); }
    /// The number of comparisons.
    size_t size() const;
};
std::strong_ordering operator<=>(const Formula& left, const Formula& right);
bool operator==(const Formula& left, const Formula& right);

Formula truth(bool value);
Formula at_least(const Linear& left, const Linear& right);
Formula at_most(const Linear& left, const Linear& right);
Formula less(const Linear& left, const Linear& right);
Formula equal(const Linear& left, const Linear& right);
Formula unequal(const Linear& left, const Linear& right);
/// Both ends count.
Formula between(const Linear& value, const Linear& low, const Linear& high);
Formula operator&&(Formula left, Formula right);
Formula operator||(Formula left, Formula right);
Formula operator!(const Formula& formula);

/// The parts that must all hold.
std::span<const Formula> conjuncts(const Formula& formula);
void visit_atoms(const Formula& formula, ir::Callback<void(AtomId)> visitor);
/// Replaces each comparison `value >= 0` by what `change` gives for the value.
Formula map_comparisons(const Formula& formula, ir::Callback<Formula(const Linear&)> change);

using AtomChange = ir::Callback<Linear(AtomId)>;
Linear map_atoms(const Linear& value, AtomChange change);
Formula map_atoms(const Formula& formula, AtomChange change);

} // namespace kgenc::prover
