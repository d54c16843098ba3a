#include "cli/command.hpp"

namespace kgenc {

std::unique_ptr<Command> make_check_command();

std::span<const CommandEntry> all_commands() {
    static constexpr CommandEntry commands[] = {
        {"check", "Report errors and warnings, and write nothing", "kgenc check blas.kg -D real=f32",
         make_check_command},
    };
    return commands;
}

} // namespace kgenc
