#include "cli/manifest.hpp"
#include "cli/verify.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

namespace kgenc {
namespace {

namespace fs = std::filesystem;

/// A slip such as `--stamp blas.kg` must not destroy a source.
void refuse_collisions(const std::vector<OutputFile>& outputs, const std::set<std::string>& inputs) {
    std::set<std::string> read, written;
    for (const std::string& path : inputs) read.insert(real_path(path));
    for (const OutputFile& file : outputs) {
        const std::string path = real_path(file.path);
        if (read.contains(path)) throw UserError(fmt::format("'{}' is both an input and an output", file.path));
        if (!written.insert(path).second) throw UserError(fmt::format("'{}' would be written twice", file.path));
    }
}

class Generate : public Command {
public:
    std::vector<Option> options() override {
        std::vector<Option> all = options_of(given);
        all.insert(all.begin(),
                   {{"inputs", &inputs, "FILE", "Modules (.kg), or manifests (.yaml) that list them", true},
                    {"-o,--output", &folder, "DIR", "Where to write; by default the current folder"}});
        all.insert(all.end(),
                   {{"--depfile", &depfile, "FILE", "Write the files that were read, for Make or Ninja"},
                    {"--stamp", &stamp, "FILE", "Touch this file after every successful run"},
                    {"--list-outputs", &list_outputs, "", "Print the files that would be written, and write nothing"},
                    {"--verify", &verify, "", "Write nothing; show a diff and fail if the files are out of date"}});
        return all;
    }

    int run(const CommonOptions& common) override {
        given.common = common;
        check_usage();
        jobs = jobs_of(inputs, given, true);
        std::ranges::copy_if(inputs, std::inserter(read, read.end()), is_manifest);
        if (list_outputs) {
            print_outputs();
            return 0;
        }
        std::vector<OutputFile> files = generate();
        if (!verify) add_build_files(files);
        refuse_collisions(files, read);
        if (verify)
            verify_outputs(files, folder.empty() ? "." : folder, jobs, std::ranges::any_of(inputs, is_manifest));
        else
            replace_files(files);
        return 0;
    }

private:
    void check_usage() const {
        if (verify && list_outputs) throw UsageError("--verify and --list-outputs exclude each other");
        if (given.targets.empty() && !std::ranges::all_of(inputs, is_manifest))
            throw UsageError(fmt::format("say what to generate with -t ({})", join(target_names())));
        for (const std::string& input : inputs)
            if (find_target(input) != nullptr && !fs::is_regular_file(input))
                throw UsageError(
                    fmt::format("separate targets by commas, as in -t {},{}", join(given.targets, ","), input));
        if (given.generate.name.empty()) return;
        if (inputs.size() > 1 || is_manifest(inputs.front())) throw UsageError("--name needs a single .kg file");
        if (const std::string fault = module_name_fault(given.generate.name); !fault.empty())
            throw UsageError("--name: " + fault);
    }

    std::string in_folder(const std::string& name) const { return (fs::path(folder) / name).string(); }

    void print_outputs() const {
        for (const Job& job : jobs)
            if (!fs::exists(job.source)) throw UserError(fmt::format("there is no file '{}'", job.source));
        for (const Job& job : jobs)
            for (const std::string& name : file_names_of(job)) fmt::print("{}\n", in_folder(name));
        for (const std::string& path : {depfile, stamp})
            if (!path.empty()) fmt::print("{}\n", path);
    }

    std::vector<OutputFile> generate() {
        std::vector<OutputFile> files;
        for_each_module(jobs, [&](const Job& job, const CheckedModule& checked) {
            for (const auto& file : checked.files)
                if (file->on_disk) read.insert(file->path);
            if (!job.tuning.empty()) read.insert(job.tuning);
            for (GeneratedFile& file : generate_files(job, checked.module))
                files.push_back({in_folder(file.name), std::move(file.text)});
        });
        return files;
    }

    /// The stamp comes last, so that it is never newer than a file that failed.
    void add_build_files(std::vector<OutputFile>& files) const {
        std::vector<std::string> targets;
        if (stamp.empty())
            for (const OutputFile& file : files) targets.push_back(file.path);
        else
            targets.push_back(stamp);
        if (!depfile.empty()) files.push_back({depfile, depfile_text(targets, {read.begin(), read.end()})});
        if (!stamp.empty()) files.push_back({stamp, "", true});
    }

    std::vector<std::string> inputs;
    Job given;
    std::string folder, depfile, stamp;
    bool list_outputs = false, verify = false;

    std::vector<Job> jobs;
    std::set<std::string> read;
};

} // namespace

std::unique_ptr<Command> make_generate_command() { return std::make_unique<Generate>(); }

} // namespace kgenc
