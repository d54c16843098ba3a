#include "cli/job.hpp"

#include "backends/python/binding.hpp"
#include "cli/large_stack.hpp"
#include "cli/tuning.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <future>

namespace kgenc {
namespace {

/// Each once, in an order that does not depend on the command line's.
std::vector<const Target*> targets_of(const Job& job) {
    std::vector<const Target*> targets;
    for (const Target& target : all_targets())
        if (std::ranges::count(job.targets, target.name) > 0) targets.push_back(&target);
    return targets;
}

} // namespace

std::vector<Option> options_of(Job& job) {
    return {
        {"-t,--targets,--target", &job.targets, "LIST", "What to generate, separated by commas", false, true,
         target_names()},
        {"--name", &job.generate.name, "NAME", "The prefix of files and functions; by default the file's stem"},
        tuning_option(job.tuning),
        knob_option(job.knobs),
        {"--python", &job.python, "", "Also write a Python module that calls the compiled code"},
        {"--fast-math", &job.generate.fast_math, "", "Let floating-point operations be reordered and approximated"},
        {"--line-directives", &job.generate.line_directives, "", "Write #line, for debuggers and profilers"},
        gap_chip_option(job.generate.gap_chip),
        {"--gap-model", &job.generate.gap_model, "", "With -t gap, also write a model for the vendor's AutoTiler"},
    };
}

std::string module_name_fault(const std::string& name) {
    const std::string usable = module_name_for(name);
    return usable == name ? "" : fmt::format("'{}' cannot be part of C names; try '{}'", name, usable);
}

std::vector<std::string> file_names_of(const Job& job) {
    std::vector<std::string> names;
    for (const Target* target : targets_of(job))
        std::ranges::move(target->file_names(job.generate), std::back_inserter(names));
    if (job.python) names.push_back(python_file_name(job.generate.name));
    return names;
}

std::vector<GeneratedFile> generate_files(const Job& job, const ir::Module& module) {
    GenerateOptions options = job.generate;
    options.knobs = parse_knobs(job.knobs, module, job.targets);
    options.tuning = load_tuning(job.tuning, {job.source, job.common, module}, job.targets, options);
    const auto generate = [&](const Target* target) {
        std::vector<GeneratedFile> own;
        on_large_stack([&] { own = target->generate(module, options); });
        return own;
    };
    // The first target is left to this thread, since reference counts cost less in a program that starts no other.
    std::vector<std::future<std::vector<GeneratedFile>>> results;
    for (const Target* target : targets_of(job))
        results.push_back(results.empty() ? std::async(std::launch::deferred, generate, target)
                                          : std::async(generate, target));
    std::vector<GeneratedFile> files;
    for (auto& result : results) std::ranges::move(result.get(), std::back_inserter(files));
    if (job.python)
        files.push_back({python_file_name(job.generate.name), python_binding(module, job.generate.name, job.targets)});
    return files;
}

} // namespace kgenc
