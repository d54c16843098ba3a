#include "cli/job.hpp"

#include "backends/compilation.hpp"
#include "backends/python/binding.hpp"
#include "cli/cores.hpp"
#include "cli/tuning.hpp"
#include "parser/load.hpp"
#include "parser/syntax.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <set>

namespace kgenc {
namespace {

/// Each once, in an order that does not depend on the command line's.
std::vector<const Target*> targets_of(const Job& job) {
    std::vector<const Target*> targets;
    for (const Target& target : all_targets())
        if (std::ranges::count(job.targets, target.name) > 0) targets.push_back(&target);
    return targets;
}

/// Null if the module does not parse, which generating will report.
std::optional<std::set<std::string, std::less<>>> params_of(const Job& job) {
    SourceFiles files;
    Diagnostics diagnostics;
    const syntax::Module tree =
        load_module({.path = job.source, .include_folders = job.common.include_folders}, files, diagnostics);
    if (diagnostics.has_errors()) return {};
    std::set<std::string, std::less<>> names;
    for (const syntax::Declarator& param : tree.params) names.insert(param.name.text);
    return names;
}

/// The schedules start first, and then the targets that take the most of them, which are the slowest.
std::vector<GeneratedFile> generate_side_by_side(const Compilation& compilation, std::vector<const Target*> targets) {
    std::vector<Task> tasks;
    std::map<const Target*, std::vector<size_t>> waits;
    for (const auto& [takes, schedule] : {std::pair(&Target::takes_gpu_schedule, &Compilation::schedule_for_gpu),
                                          {&Target::takes_cpu_schedule, &Compilation::schedule_for_cpu}}) {
        for (const Target* target : targets)
            if (target->*takes) waits[target].push_back(tasks.size());
        if (std::ranges::any_of(targets, takes)) tasks.push_back({std::bind_front(schedule, &compilation)});
    }
    std::ranges::stable_sort(targets, std::greater(), [&](const Target* target) { return waits[target].size(); });
    std::map<const Target*, std::packaged_task<std::vector<GeneratedFile>()>> results;
    for (const Target* target : targets) {
        auto& result = results.emplace(target, std::bind_front(target->generate, std::cref(compilation))).first->second;
        tasks.push_back({std::ref(result), waits[target]});
    }
    share_among_cores(tasks);
    std::vector<GeneratedFile> files;
    for (auto& [target, result] : results) std::ranges::move(result.get_future().get(), std::back_inserter(files));
    return files;
}

} // namespace

std::vector<Option> options_of(Job& job) {
    return {
        {"-t,--targets,--target", &job.targets, "LIST", "What to generate, separated by commas; cpu is C with OpenMP",
         false, true, target_names()},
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

void share_out_definitions(std::vector<Job>& jobs) {
    const auto is_first_source = [&](const Job& job) { return job.source == jobs.front().source; };
    if (std::ranges::all_of(jobs, is_first_source)) return;
    std::map<const Job*, std::set<std::string>> foreign;
    std::set<std::string> taken;
    for (const Job& job : jobs) {
        if (job.common.definitions.empty()) continue;
        const auto params = params_of(job);
        for (const std::string& definition : job.common.definitions)
            (!params || params->contains(defined_name(definition)) ? taken : foreign[&job]).insert(definition);
    }
    for (Job& job : jobs)
        std::erase_if(job.common.definitions, [&](const std::string& definition) {
            return foreign[&job].contains(definition) && taken.contains(definition);
        });
}

void for_each_module(const std::vector<Job>& jobs, const std::function<void(const Job&, const CheckedModule&)>& use) {
    std::set<std::string> failed;
    for (const Job& job : jobs) {
        if (failed.contains(job.source)) continue;
        try {
            use(job, load_checked(job.source, job.common));
        } catch (const ReportedError&) {
            failed.insert(job.source);
            const std::vector<std::string>& definitions = job.common.definitions;
            if (jobs.size() > 1)
                print_error(fmt::format("in the module '{}'{}{}", job.generate.name,
                                        definitions.empty() ? "" : " with ", join(definitions)));
        }
    }
    if (!failed.empty()) throw ReportedError();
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
    const Compilation compilation(module, options);
    std::vector<GeneratedFile> files = generate_side_by_side(compilation, targets_of(job));
    if (job.python)
        files.push_back({python_file_name(job.generate.name), python_binding(module, job.generate.name, job.targets)});
    return files;
}

} // namespace kgenc
