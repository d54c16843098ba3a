#include "tests/random_kernels/isolate.hpp"

#include "parser/text.hpp"
#include "runner/toolchain.hpp"

#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kgenc::fuzz {

int start_child(ir::Callback<void()> work) {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child < 0) throw UserError(fmt::format("cannot start a process: {}", std::strerror(errno)));
    if (child > 0) return child;
    int status = 0;
    try {
        work();
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}\n", error.what());
        status = 2;
    }
    std::exit(status);
}

std::string wait_for(int child) {
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGALRM ? "it does not end" : strsignal(WTERMSIG(status));
    if (status != 0) throw Unavailable("the run cannot go on");
    return "";
}

void* shared_bytes(size_t count) {
    void* memory = mmap(nullptr, count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return memory;
}

} // namespace kgenc::fuzz
