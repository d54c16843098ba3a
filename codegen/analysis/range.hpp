#pragma once
// Bounds on integer values.
#include "codegen/ir/id_map.hpp"

#include <map>
#include <optional>

namespace kgenc::ir {

/// Holds any value of any integer type, and sums of them.
__extension__ using Wide = __int128;

/// Both ends are included.
struct Range {
    Wide low = 0, high = 0;

    bool has(Wide value) const { return low <= value && value <= high; }
    bool within(const Range& other) const { return other.low <= low && high <= other.high; }
    bool fits(Type type) const;
};

/// Indices within it can be added and scaled freely.
constexpr Range far_from_overflow{-4 * largest_size, 4 * largest_size};

/// Of an integer type or bool.
Range range_of(Type type);

class Ranges {
public:
    /// For a scalar that nothing assigns to.
    void assume(const Var& variable, Range range);
    /// Of an expression of integer or bool type.
    Range of(const Expr& expr);
    /// Whether an integer operation can neither overflow, divide by zero nor shift too far.
    bool is_exact(const Expr& expr);

private:
    IdMap<Range> variables;
    IdMap<size_t> numbers; ///< in the cache
    /// The handle keeps the address from being used again.
    std::vector<std::pair<Expr, Range>> cache;

    /// The result as if nothing wrapped.
    std::optional<Range> unwrapped(const Expr& expr);
    Range of_variable(const Expr& load) const;
};

} // namespace kgenc::ir
