#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// A reduction outside any Foreach whose every term takes a long range of its own, as in `sum(i : h, max(j : w, x))`,
/// first stores its terms in a temp. Each range is then shared out in the way that suits it. It precedes
/// `split_stages`.
void store_long_terms(Kernel& kernel);

} // namespace kgenc::ir
