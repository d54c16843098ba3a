#pragma once
// Which sizes to try a kernel at. `given` is what the user has fixed, with its sizes solved.
#include "runner/verify/made_up.hpp"

namespace kgenc {

struct Case {
    Values sizes; ///< every one of the kernel's
    Recipe recipe;
};

/// Empty, tiny, prime, one past a tile, aligned and lopsided sizes, with every kind of number and placement.
/// The small ones come first.
std::vector<Case> awkward_cases(const ir::Kernel& kernel, const Inputs& given, uint64_t seed);

/// The case's sizes and by-value arguments, with few changes to those that are not given so that dimensions are not
/// negative and the launch conditions hold, if such changes can be found.
Values valid_values(const ir::Kernel& kernel, const Inputs& given, const Case& wanted);

/// The elements of the largest buffer, roughly.
double largest_buffer(const ir::Kernel& kernel, const Values& values);

/// Roughly halves the largest size that is not given, keeping its alignment while it is large. False if all are tiny.
bool halve_largest(const ir::Kernel& kernel, const Inputs& given, Values& sizes);

} // namespace kgenc
