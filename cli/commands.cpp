#include "cli/command.hpp"

namespace kgenc {

std::unique_ptr<Command> make_generate_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_describe_command();
std::unique_ptr<Command> make_explain_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_test_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_tune_command();
std::unique_ptr<Command> make_gap_stand_in_command();

std::span<const CommandEntry> all_commands() {
    static constexpr CommandEntry commands[] = {
        {"generate", "Write source code; the command when none is named", "kgenc blas.kg -t cuda,opencl -o gen",
         make_generate_command},
        {"check", "Report errors and warnings, and write nothing", "kgenc check blas.kg -D real=f32",
         make_check_command},
        {"describe", "Print the kernels and their arguments as JSON", "kgenc describe blas.kg", make_describe_command},
        {"explain", "Show how each kernel runs, and what is checked when", "kgenc explain blas.kg -t cuda",
         make_explain_command},
        {"run", "Run one kernel on given arrays",
         "kgenc run blas.kg saxpy -t opencl a=2 x=x.npy y='[1, 2, 3]' --save y=result.npy", make_run_command},
        {"test", "Compare each kernel on each target with the interpreter", "kgenc test blas.kg", make_test_command},
        {"bench", "Check one kernel, and time it beside a plain copy", "kgenc bench blas.kg saxpy -t cuda n=1e8",
         make_bench_command},
        {"tune", "Search for one kernel's best plan on a device",
         "kgenc tune blas.kg saxpy -t cuda n=1e8 --tuning h100.yaml", make_tune_command},
        {"gap-stand-in", "Write a strict GAP runtime, to test firmware without a chip",
         "kgenc gap-stand-in -o stand_in", make_gap_stand_in_command},
    };
    return commands;
}

} // namespace kgenc
