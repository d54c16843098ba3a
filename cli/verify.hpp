#pragma once
#include "cli/job.hpp"
#include "cli/output.hpp"

namespace kgenc {

/// Compares `files` with what is in `folder`, prints a diff, and throws UserError if any is stale, missing or left
/// over. Left over are the jobs' files for other targets and, if `owns_folder`, any other file that kgenc generated.
void verify_outputs(const std::vector<OutputFile>& files, const std::string& folder, const std::vector<Job>& jobs,
                    bool owns_folder);

} // namespace kgenc
