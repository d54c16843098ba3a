#pragma once
#include <functional>
#include <span>
#include <vector>

namespace kgenc {

struct Task {
    std::function<void()> work;    ///< must not throw
    std::vector<size_t> waits_for; ///< the earlier tasks that may keep it waiting, if they have not ended
};

/// Runs the tasks on as many threads as there are cores, each with a large stack. A free thread takes the first task
/// that would not wait, or else the first of all.
void share_among_cores(std::span<const Task> tasks);

} // namespace kgenc
