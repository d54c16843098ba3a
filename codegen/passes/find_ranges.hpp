#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Makes branches of the `continue`s in each For that has no `break`.
void remove_continues(Kernel& kernel);

/// Makes ranges of the serial loops whose order changes nothing: a Reduction of one that only gathers sums or bits of
/// integers, minima or maxima, and a Foreach of one whose turns keep to their own elements. Threads can then share a
/// long one, and neighbouring points the rows of a window.
void find_ranges(Kernel& kernel);

/// The same for long loops that also note the last turn to pass a test, or the one with the best value.
void find_choices(Kernel& kernel);

} // namespace kgenc::ir
