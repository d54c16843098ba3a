#include "cli/launch_options.hpp"
#include "cli/output.hpp"
#include "cli/tuning.hpp"
#include "parser/text.hpp"
#include "runner/array_text.hpp"
#include "runner/npy.hpp"

#include <algorithm>
#include <filesystem>

namespace kgenc {
namespace {

namespace fs = std::filesystem;

/// Paths by the names of buffers.
using Destinations = std::map<std::string, std::string>;

bool is_output(const Slot& slot) { return !slot.is_table() && slot.argument->direction != ir::Direction::In; }

bool same_file(const std::string& a, const std::string& b) {
    std::error_code ignored;
    return fs::equivalent(a, b, ignored) || real_path(a) == real_path(b);
}

Destinations parse_saves(const std::vector<std::string>& saves, const Problem& problem,
                         const std::vector<std::string>& input_files) {
    std::vector<std::string> outputs;
    for (const Buffer& buffer : problem.buffers)
        if (is_output(buffer)) outputs.push_back(buffer.name);
    Destinations destinations;
    for (const std::string& save : saves) {
        const std::string name = save.substr(0, save.find('=')), path = save.substr(name.size() + 1);
        if (path.empty()) throw UsageError(fmt::format("--save {} needs a file name", save));
        if (std::ranges::find(outputs, name) == outputs.end())
            throw UserError(fmt::format("cannot save '{}': the outputs of kernel '{}' are {}", name,
                                        problem.kernel->name, join(outputs)));
        for (const std::string& input : input_files)
            if (same_file(path, input))
                throw UserError(fmt::format("cannot save to '{}': it is an input, and those are never changed", path));
        for (const auto& [other, other_path] : destinations)
            if (other == name || same_file(path, other_path))
                throw UserError(fmt::format("--save {} clashes with --save {}={}", save, other, other_path));
        destinations[name] = path;
    }
    return destinations;
}

void deliver(const Problem& problem, const Destinations& destinations) {
    std::vector<OutputFile> files;
    for (const Buffer& buffer : problem.buffers)
        if (const auto found = destinations.find(buffer.name); found != destinations.end())
            files.push_back({found->second, npy_bytes(buffer.contents()), true});
    replace_files(files);
    for (const Buffer& buffer : problem.buffers)
        if (is_output(buffer) && !destinations.contains(buffer.name))
            fmt::print("{} = {}\n", buffer.name, to_text(buffer.contents()));
}

class Run : public Command {
public:
    std::vector<Option> options() override {
        return launch.around({
            {"kernel", &kernel_name, "NAME", "The kernel to run", true},
            {"arguments", &words, "NAME=VALUE",
             "A number, a list or a .npy file; also x.offset, x.pad, x.offsets, x.steps"},
            {.names = "-t,--target",
             .value = &target,
             .value_name = "TARGET",
             .help = "Where to run; interp by default",
             .choices = runnable_targets(true)},
            {"--save", &saves, "NAME=FILE", "Save a written buffer as .npy instead of printing it"},
            tuning_option(launch.tuning),
            knob_option(launch.knobs),
        });
    }

    int run(const CommonOptions& common) override {
        require_assignments(words);
        require_assignments(saves);
        const CheckedModule checked = load_checked(launch.path, common);
        const ir::Kernel& kernel = find_kernel(checked.module, kernel_name);
        Inputs inputs = parse_inputs(kernel, words);
        for (const auto& [buffer, input] : inputs.buffers)
            if (input.min || input.max) throw UserError(".min and .max are for the values that test and bench make up");
        std::vector<std::string> input_files = inputs.files;
        if (!launch.tuning.empty()) input_files.push_back(launch.tuning);
        for (const auto& file : checked.files)
            if (file->on_disk) input_files.push_back(file->path);

        const Problem problem = make_problem(kernel, std::move(inputs));
        const Destinations destinations = parse_saves(saves, problem, input_files);
        execute(problem, common);
        deliver(problem, destinations);
        return 0;
    }

private:
    void execute(const Problem& problem, const CommonOptions& common) const {
        const ir::Kernel& kernel = *problem.kernel;
        if (target == interpreter_name) {
            if (const auto failure = interpret(problem)) throw UserError(to_text(*failure, kernel));
        } else {
            const ir::Module alone{{kernel}};
            const LaunchResult result = Device(alone, launch.on(target, alone, common)).run(problem);
            if (result.outcome != KGENC_DONE) throw UserError(result.message);
        }
        for (const Buffer& buffer : problem.buffers)
            if (buffer.written && !buffer.padding_is_intact())
                throw UserError(fmt::format("the padding of '{}' was written on {}", buffer.name, target));
    }

    LaunchOptions launch;
    std::string kernel_name, target{interpreter_name};
    std::vector<std::string> words, saves;
};

} // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<Run>(); }

} // namespace kgenc
