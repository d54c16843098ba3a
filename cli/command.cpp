#include "cli/command.hpp"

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

} // namespace

CheckedModule load_checked(const std::string& path, const CommonOptions& common) {
    CheckedModule checked =
        run_front_end({.path = path, .include_folders = common.include_folders, .definitions = common.definitions});
    keep_for_diagnostics(checked.files);
    if (common.warnings_are_errors) checked.diagnostics = as_errors(checked.diagnostics);
    print_diagnostics(checked.diagnostics);
    if (checked.diagnostics.has_errors()) throw ReportedError();
    return checked;
}

void keep_for_diagnostics(const SourceFiles& files) {
    static SourceFiles kept;
    kept.insert(kept.end(), files.begin(), files.end());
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

std::string default_module_name(const std::string& path) {
    return module_name_for(std::filesystem::path(path).stem().string());
}

} // namespace kgenc
