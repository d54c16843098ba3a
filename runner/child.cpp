#include "runner/child.hpp"

#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <csignal>
#include <cstring>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace kgenc {

std::vector<char*> spawn_arguments(std::vector<std::string>& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    return arguments;
}

Child::Child(std::vector<std::string> command) {
    // Unlike a pipe, a socket can be written without a signal when its reader has gone.
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (log = memfd_create("log", MFD_CLOEXEC)) < 0)
        throw UserError(fmt::format("cannot run '{}': {}", command[0], std::strerror(errno)));
    channel = ends[0];
    const std::vector<char*> arguments = spawn_arguments(command);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    const int error = posix_spawn(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error == 0) return;
    close(channel);
    close(log);
    throw UserError(fmt::format("cannot run '{}': {}", command[0], std::strerror(error)));
}

Child::~Child() {
    if (process != 0) {
        kill(process, SIGKILL);
        waitpid(process, nullptr, 0);
    }
    close(channel);
    close(log);
}

bool Child::write(const void* data, size_t bytes) const {
    ssize_t part = 1;
    for (size_t done = 0; done < bytes && part > 0; done += static_cast<size_t>(part))
        part = send(channel, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    return part > 0;
}

bool Child::read(void* data, size_t bytes) const {
    ssize_t part = 1;
    for (size_t done = 0; done < bytes && part > 0; done += static_cast<size_t>(part))
        part = recv(channel, static_cast<char*>(data) + done, bytes - done, 0);
    return part > 0;
}

std::string Child::finish() {
    constexpr size_t longest_report = 8192;
    int status = 0;
    waitpid(std::exchange(process, 0), &status, 0);
    std::string text(longest_report, '\0');
    text.resize(static_cast<size_t>(std::max<ssize_t>(pread(log, text.data(), text.size(), 0), 0)));
    while (text.ends_with('\n')) text.pop_back();
    if (!text.empty()) return text;
    return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("status {}", WEXITSTATUS(status));
}

} // namespace kgenc
