#include "cli/cores.hpp"

#include "codegen/large_stack.hpp"

#include <atomic>
#include <pthread.h>
#include <vector>

namespace kgenc {

void share_among_cores(size_t count, const std::function<void(size_t)>& task) {
    std::atomic<size_t> next = 0;
    const auto take_tasks = [&] {
        for (size_t k = 0; (k = next++) < count;) task(k);
    };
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
    for (size_t k = 1; k < count && k <= static_cast<size_t>(CPU_COUNT(&others)); k++)
        if (pthread_t helper; pthread_create(&helper, &elsewhere, run, &help) == 0) helpers.push_back(helper);
    pthread_attr_destroy(&elsewhere);
    for (const pthread_t helper : helpers) pthread_setaffinity_np(helper, sizeof allowed, &allowed);

    take_tasks();
    for (const pthread_t helper : helpers) pthread_join(helper, nullptr);
}

} // namespace kgenc
