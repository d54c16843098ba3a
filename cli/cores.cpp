#include "cli/cores.hpp"

#include "codegen/large_stack.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <pthread.h>

namespace kgenc {
namespace {

class TaskQueue {
public:
    explicit TaskQueue(std::span<const Task> tasks) : tasks(tasks), left(tasks.size()), has_ended(tasks.size()) {
        std::iota(left.begin(), left.end(), 0);
    }

    void work() {
        const auto is_ready = [&](size_t task) {
            return std::ranges::all_of(tasks[task].waits_for, [&](size_t other) -> bool { return has_ended[other]; });
        };
        for (std::unique_lock lock(mutex); !left.empty();) {
            auto next = std::ranges::find_if(left, is_ready);
            if (next == left.end()) next = left.begin();
            const size_t task = *next;
            left.erase(next);
            lock.unlock();
            tasks[task].work();
            lock.lock();
            has_ended[task] = true;
        }
    }

private:
    std::span<const Task> tasks;
    std::mutex mutex;
    std::vector<size_t> left;
    std::vector<bool> has_ended;
};

} // namespace

void share_among_cores(std::span<const Task> tasks) {
    TaskQueue queue(tasks);
    const auto take_tasks = [&] { queue.work(); };
    std::function<void()> help = [&] {
        try {
            on_large_stack(take_tasks);
        } catch (const std::exception&) {
            // With no room for a stack, this thread leaves the tasks to the others.
        }
    };

    // A new thread may wait on its parent's core for longer than a small module takes, so each starts on another.
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    pthread_attr_t elsewhere;
    pthread_attr_init(&elsewhere);
    pthread_attr_setaffinity_np(&elsewhere, sizeof others, &others);
    const auto run = [](void* work) -> void* {
        (*static_cast<std::function<void()>*>(work))();
        return nullptr;
    };
    std::vector<pthread_t> helpers;
    for (size_t k = 1; k < tasks.size() && k <= static_cast<size_t>(CPU_COUNT(&others)); k++)
        if (pthread_t helper; pthread_create(&helper, &elsewhere, run, &help) == 0) helpers.push_back(helper);
    pthread_attr_destroy(&elsewhere);
    for (const pthread_t helper : helpers) pthread_setaffinity_np(helper, sizeof allowed, &allowed);

    take_tasks();
    for (const pthread_t helper : helpers) pthread_join(helper, nullptr);
}

} // namespace kgenc
