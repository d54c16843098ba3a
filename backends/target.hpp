#pragma once
// What the rest of kgenc sees of a back end.
#include "backends/tuning.hpp"
#include "codegen/ir/module.hpp"

#include <span>

namespace kgenc {

struct GenerateOptions {
    std::string name; ///< the module's, an identifier
    bool fast_math = false;
    bool line_directives = false;
    KnobValues knobs;              ///< for every kernel and device, unless `tuning` says otherwise
    std::string gap_chip;          ///< "gap9", or else it is GAP8
    bool gap_model = false;        ///< also write a model for the AutoTiler
    std::vector<TunedPlan> tuning; ///< at most one for a target, kernel and device
};

struct GeneratedFile {
    std::string name;
    std::string text;
};

class Compilation;

struct Target {
    std::string_view name;
    /// The names of the files that `generate` gives, the header first and then the file to compile.
    std::vector<std::string> (*file_names)(const GenerateOptions& options);
    /// Throws a Diagnostic for a kernel that the target cannot run.
    std::vector<GeneratedFile> (*generate)(const Compilation& compilation);
    /// The kernel's stages, the plans of each and when each is chosen, as lines of text.
    std::string (*explain)(const ir::Kernel& kernel, const GenerateOptions& options);
    /// What `kgenc tune` may vary. Null for a target that has nothing to tune.
    std::vector<Knob> (*knobs)(const ir::Kernel& kernel, const GenerateOptions& options) = nullptr;
    /// Which of a Compilation's schedules `generate` asks for.
    bool takes_gpu_schedule = false, takes_cpu_schedule = false;
};

std::span<const Target> all_targets();
/// Null if there is none of that name.
const Target* find_target(std::string_view name);

/// The identifier made from a file's stem: "2d-scale" gives "kg_2d_scale".
std::string module_name_for(std::string_view stem);

} // namespace kgenc
