#pragma once
// Which entries of a tuning file belong to which kernels.
#include "cli/command.hpp"

namespace kgenc {

/// `--tuning`, for a command that reads the file.
Option tuning_option(std::string& path);

/// `--knob`, which sets a knob of every kernel on every device.
Option knob_option(std::vector<std::string>& words);
/// Throws UsageError for a setting that no kernel offers on any of the targets.
KnobValues parse_knobs(const std::vector<std::string>& words, const ir::Module& module,
                       const std::vector<std::string>& targets);

/// A module and how it was loaded.
struct TunedModule {
    const std::string& source;
    const CommonOptions& common;
    const ir::Module& module;
};

/// The file's plans that fit the module's kernels on these targets; none if `path` is empty. Prints a warning for each
/// that is stale, and throws as `load_checked` does.
std::vector<TunedPlan> load_tuning(const std::string& path, const TunedModule& tuned,
                                   const std::vector<std::string>& targets, const GenerateOptions& options);

/// Throws now what `save_tuning` would throw for the file's text. The file need not exist.
void check_tuning_file(const std::string& path);

/// Adds the plan for one of the module's kernels in place of an older one, and keeps the file's others.
void save_tuning(const std::string& path, const TunedModule& tuned, const TunedPlan& plan, const std::string& note);

} // namespace kgenc
