#pragma once
// What run, test, bench and tune have in common.
#include "cli/command.hpp"
#include "runner/device.hpp"

namespace kgenc {

constexpr std::string_view interpreter_name = "interp";

/// The targets that can be launched, after the interpreter if that is wanted.
std::vector<std::string> runnable_targets(bool with_interpreter);

struct LaunchOptions {
    std::string path;
    std::string device;
    std::string tuning; ///< the file to take plans from, if any
    std::vector<std::string> knobs;
    std::string gap_chip;
    bool fast_math = false;

    /// The module's path, then a command's own options, then the others here.
    std::vector<Option> around(std::vector<Option> own, const char* path_help = "A .kg file");
    DeviceOptions on(const std::string& target, const ir::Module& module, const CommonOptions& common) const;
};

/// Throws UsageError for a word that is not `name=value`.
void require_assignments(const std::vector<std::string>& words);

} // namespace kgenc
