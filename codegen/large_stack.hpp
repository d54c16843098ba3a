#pragma once
#include <functional>

namespace kgenc {

/// Calls `work` on this thread, and throws what it throws. The passes recurse over trees, and input within the stated
/// limits can need more than a default stack.
void on_large_stack(const std::function<void()>& work);

} // namespace kgenc
