#pragma once
// Arithmetic on two small integers in one word.
#include "codegen/analysis/range.hpp"

namespace kgenc::ir {

/// `word` is `first + 65536 * second` modulo 2^32, so sums and multiples take one operation whatever the signs. For
/// any other, a bias first makes both numbers unsigned, and so gives each a half of its own.
struct Pair {
    Expr word; ///< null if there is no such pair
    Range range;

    explicit operator bool() const { return bool(word); }
};

bool fits_in_pair(Range range);

/// The same number twice.
Pair pair_of(const Expr& value, Range range);
Pair pair_of(int64_t value);
/// Of the byte at `place` in a word and the one after it, which lies in `next`.
Expr pair_of_bytes(const Expr& word, const Expr& next, const Expr& place, bool are_signed);

/// What to add to numbers in the range to make them unsigned.
int64_t bias_of(Range range);
/// One of the numbers plus that bias, as a U32.
Expr biased_half(const Pair& pair, int lane);

// Each gives the word of the result, or null if the numbers are too far apart.

/// For sums, shifts by constants, comparisons, extremes and logic.
Expr pair_operation(Op op, const Pair& a, const Pair& b);
/// Like Max, but by other units of a GPU than Min, if the numbers are small enough.
Expr pair_max_by_adding(const Pair& a, const Pair& b);
Expr pair_abs(const Pair& a);
Expr pair_select(const Pair& condition, const Pair& then, const Pair& otherwise);
Expr pair_clamp(const Pair& a, Range limits);
/// The low bytes.
Expr pair_bytes(const Pair& a);

} // namespace kgenc::ir
