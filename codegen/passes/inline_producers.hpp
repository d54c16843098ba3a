#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Where a cheap stage fills temps that only the next stage reads, that one works out each element where it needs it,
/// and the temps never exist. It trades operations for traffic, so a window of more than two is taken only across the
/// producer's own, as in a separable filter, where neighbouring points share the work. It follows `fuse_stages`.
///
/// If two arguments may be the same memory, the stages stay too, and the launcher's `may_be_in_place` and
/// `may_be_apart` choose. Both hold while it measures its scratch.
void inline_producers(Kernel& kernel);

/// For `explain`: words for the stage of that number, from 1, if it runs only in place; else none.
std::string_view in_place_note(const Kernel& kernel, int stage);

} // namespace kgenc::ir
