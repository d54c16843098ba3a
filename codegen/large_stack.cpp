#include "codegen/large_stack.hpp"

#include <cerrno>
#include <future>
#include <sys/mman.h>
#include <system_error>
#include <ucontext.h>

namespace kgenc {

void on_large_stack(const std::function<void()>& work) {
    // Only the pages that are touched take memory.
    constexpr size_t stack_bytes = size_t{512} << 20, guard_bytes = size_t{1} << 20;
    void* stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        throw std::system_error(errno, std::generic_category(), "cannot reserve a stack of 512 MiB");
    mprotect(stack, guard_bytes, PROT_NONE);

    // makecontext takes no closure, and an exception cannot leave it.
    std::packaged_task<void()> task(work);
    thread_local std::packaged_task<void()>* starting = nullptr;
    starting = &task;
    ucontext_t caller{}, worker{};
    getcontext(&worker);
    worker.uc_stack = {.ss_sp = stack, .ss_size = stack_bytes};
    worker.uc_link = &caller;
    makecontext(
        &worker, [] { (*starting)(); }, 0);
    swapcontext(&caller, &worker);
    munmap(stack, stack_bytes);
    task.get_future().get();
}

} // namespace kgenc
