#pragma once
#include "cli/command.hpp"

#include <functional>

namespace kgenc {

/// One module to generate, with one set of parameters.
struct Job {
    std::string source;
    CommonOptions common;
    std::vector<std::string> targets;
    GenerateOptions generate; ///< the name is empty until one is given or chosen
    std::string tuning;       ///< the file to take plans from, if any
    std::vector<std::string> knobs;
    bool python = false;
};

/// What the command line and a manifest both set. The manifest's key for `--fast-math` is `fast_math`.
std::vector<Option> options_of(Job& job);

/// Why `name` cannot name a module, or nothing if it can.
std::string module_name_fault(const std::string& name);

/// Leaves a definition that several jobs have only with those whose modules have its param, if any does.
void share_out_definitions(std::vector<Job>& jobs);
/// Checks each job's module. It goes on past a source with errors, so that one run shows them all, but not to that
/// source's other variants; then it throws ReportedError.
void for_each_module(const std::vector<Job>& jobs, const std::function<void(const Job&, const CheckedModule&)>& use);
/// Found without reading the source.
std::vector<std::string> file_names_of(const Job& job);

std::vector<GeneratedFile> generate_files(const Job& job, const ir::Module& module);

} // namespace kgenc
