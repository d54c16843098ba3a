#pragma once
// Judges a target's results by the interpreter's.
#include "runner/problem.hpp"

namespace kgenc {

/// What the interpreter made of a problem.
struct Reference {
    Problem before, after;
    Tolerances tolerances;
    std::optional<Failure> failure;
    bool is_sample = false; ///< only some points were run, so an element that they left alone says nothing
};

/// `kernel` stands in for the problem's own, if it is given, and makes the result a sample.
Reference make_reference(const Problem& problem, std::optional<int64_t> step_limit, const ir::Kernel* kernel = nullptr);

struct Comparison {
    int64_t judged = 0;     ///< elements that the kernel changes, and that were compared
    int64_t unjudged = 0;   ///< those where rounding could have changed a decision
    std::string difference; ///< the first, or empty
};

/// `actual` is a copy of the reference's problem, after a run. NaN matches NaN, and padding must be as it was.
/// With `fast_math`, which documents no bounds, errors may be a thousand times as large.
Comparison compare(const Reference& reference, const Problem& actual, bool fast_math);

/// For two targets' results of one problem, where the interpreter's cannot be had: the first integer that differs, or
/// float that differs in the first half of its digits, beside the largest near it. Empty if there is none.
std::string gross_difference(const Problem& expected, const Problem& actual);

} // namespace kgenc
