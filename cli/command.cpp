#include "cli/command.hpp"

#include "cli/manifest.hpp"
#include "parser/text.hpp"

#include <cstdlib>
#include <filesystem>
#include <unistd.h>

namespace kgenc {
namespace {

bool use_colour() { return isatty(STDERR_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr; }

Diagnostics as_errors(const Diagnostics& diagnostics) {
    Diagnostics errors;
    for (Diagnostic diagnostic : diagnostics.all()) {
        diagnostic.severity = Severity::Error;
        errors.report(std::move(diagnostic));
    }
    return errors;
}

void keep_for_diagnostics(const SourceFiles& files) {
    static SourceFiles kept;
    kept.insert(kept.end(), files.begin(), files.end());
}

} // namespace

CheckedModule load_checked(const std::string& path, const CommonOptions& common) {
    if (is_manifest(path)) throw UsageError(fmt::format("'{}' is a manifest, and a .kg file is needed here", path));
    CheckedModule checked =
        run_front_end({.path = path, .include_folders = common.include_folders, .definitions = common.definitions});
    keep_for_diagnostics(checked.files);
    report(checked.diagnostics, common);
    return checked;
}

const SourceFile& load_kept(const std::string& path) {
    const auto file = std::make_shared<const SourceFile>(read_source_file(path));
    keep_for_diagnostics({file});
    return *file;
}

void report(const Diagnostics& diagnostics, const CommonOptions& common) {
    const Diagnostics shown = common.warnings_are_errors ? as_errors(diagnostics) : diagnostics;
    print_diagnostics(shown);
    if (shown.has_errors()) throw ReportedError();
}

void print_diagnostics(const Diagnostics& diagnostics) {
    const std::string text = diagnostics.render(use_colour());
    std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_error(std::string_view message) {
    const std::string text =
        fmt::format("kgenc: {} {}\n", use_colour() ? "\x1b[1;31merror:\x1b[0m" : "error:", message);
    std::fwrite(text.data(), 1, text.size(), stderr);
}

const ir::Kernel& find_kernel(const ir::Module& module, std::string_view name) {
    std::vector<std::string> names;
    for (const ir::Kernel& kernel : module.kernels) {
        if (kernel.name == name) return kernel;
        names.push_back(kernel.name);
    }
    std::string hint = did_you_mean(name, names);
    if (hint.empty() && !names.empty()) hint = "; the kernels are " + join(names);
    throw UserError(fmt::format("there is no kernel '{}'{}", name, hint));
}

std::vector<std::string> target_names() {
    std::vector<std::string> names;
    for (const Target& target : all_targets()) names.emplace_back(target.name);
    return names;
}

Option gap_chip_option(std::string& chip) {
    return {"--gap-chip", &chip, "CHIP", "The chip of the target gap; gap8 by default", false, false, {"gap8", "gap9"}};
}

std::string default_module_name(const std::string& path) {
    return module_name_for(std::filesystem::path(path).stem().string());
}

} // namespace kgenc
