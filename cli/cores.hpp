#pragma once
#include <functional>

namespace kgenc {

/// Starts tasks 0 to `count` - 1 in order, on this thread and one more for each other core. They must not throw.
void share_among_cores(size_t count, const std::function<void(size_t)>& task);

} // namespace kgenc
