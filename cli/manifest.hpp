#pragma once
#include "cli/job.hpp"

namespace kgenc {

bool is_manifest(std::string_view path);

/// The jobs that a YAML manifest lists, each with its name. What `command_line` sets overrides the manifest, and paths
/// are relative to the manifest's folder. Throws a Diagnostic that points into `file`.
std::vector<Job> parse_manifest(const SourceFile& file, const Job& command_line, bool needs_targets = true);

/// Those of each manifest among the inputs, and one for each other input. Their definitions are shared out.
std::vector<Job> jobs_of(const std::vector<std::string>& inputs, const Job& command_line, bool needs_targets);

} // namespace kgenc
