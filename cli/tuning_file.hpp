#pragma once
// The YAML file in which `kgenc tune` keeps plans.
#include "backends/tuning.hpp"
#include "parser/source.hpp"

namespace kgenc {

struct TuningEntry : TunedPlan {
    std::string fingerprint; ///< of the kernel as it was tuned
    // These two tell a kernel that has changed from another of the same name.
    std::string module;               ///< as its file's stem gives it
    std::vector<std::string> defines; ///< name=value, sorted
    std::string note;                 ///< for people: what was measured
    Location location;
};

/// An empty file has no entries. Throws a Diagnostic that points into `file`.
std::vector<TuningEntry> parse_tuning(const SourceFile& file);

/// In an order that does not depend on that of the runs.
std::string tuning_text(std::vector<TuningEntry> entries);

} // namespace kgenc
