#pragma once
// When two accesses touch the same element. They may be of different arrays, which are then taken for one.
#include "codegen/analysis/prover/model.hpp"

namespace kgenc::prover {

/// The loops around both, outermost first.
std::span<const Loop* const> common_loops(const Site& first, const Site& second);

/// Where `first` and `second` meet at different points of the parallel `loop`. The second's atoms are twins.
Formula meet_across_points(Terms& terms, const Site& first, const Site& second, const Loop& loop);

/// Whether all these accesses of one buffer plainly name the current point, so that no pair of them need be tried.
bool keep_to_their_points(const Terms& terms, std::span<const Site* const> sites);

/// Where `earlier` runs before `later` on the same element, within one point of the parallel loops around both. Both
/// are sites of one model.
Formula meet_in_order(Terms& terms, const Site& earlier, const Site& later);

/// Where the loop's indices and their twins name different turns.
Formula different_turns(Terms& terms, const Loop& loop);

/// Each buffer's sites, in order.
std::map<ir::Var, std::vector<const Site*>> sites_by_buffer(const Model& model);

} // namespace kgenc::prover
