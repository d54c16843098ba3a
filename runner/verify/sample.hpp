#pragma once
#include "runner/verify/compare.hpp"

namespace kgenc {

/// The interpreter's result for as much of a problem as takes a second or two: all of it, or some points of the stages
/// whose results nothing else needs. Null where neither fits, as for one long sum.
std::optional<Reference> affordable_reference(const Problem& problem);

} // namespace kgenc
