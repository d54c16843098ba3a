#include "cli/command.hpp"

namespace kgenc {

std::unique_ptr<Command> make_generate_command();
std::unique_ptr<Command> make_check_command();

std::span<const CommandEntry> all_commands() {
    static constexpr CommandEntry commands[] = {
        {"generate", "Write source code; the command when none is named", "kgenc blas.kg -t cuda,opencl -o gen",
         make_generate_command},
        {"check", "Report errors and warnings, and write nothing", "kgenc check blas.kg -D real=f32",
         make_check_command},
    };
    return commands;
}

} // namespace kgenc
