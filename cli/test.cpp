#include "cli/launch_options.hpp"
#include "cli/manifest.hpp"
#include "cli/tuning.hpp"
#include "parser/text.hpp"
#include "runner/verify/settings.hpp"
#include "runner/verify/tester.hpp"

#include <algorithm>

namespace kgenc {
namespace {

using Words = std::vector<std::string>;

std::string quoted_for_shell(const std::string& word) {
    const bool plain = std::ranges::all_of(word, [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view("_-+=.,/@:").find(static_cast<char>(letter)) != std::string_view::npos;
    });
    return plain ? word : "'" + replace_all(word, "'", "'\\''") + "'";
}

std::string summary_of(const DeviceReport& result) {
    std::string text = fmt::format("{} cases, {} results", result.cases, result.judged);
    if (result.errors > 0) text += fmt::format(", {} refusals or faults", result.errors);
    if (result.unjudged > 0) text += fmt::format("; {} results could not be judged", result.unjudged);
    return text;
}

class Test : public Command {
public:
    std::vector<Option> options() override {
        return launch.around(
            {
                {"arguments", &words, "KERNEL|NAME=VALUE",
                 "The kernels to test, all by default, and arguments to keep fixed"},
                {.names = "-t,--target",
                 .value = &targets,
                 .value_name = "LIST",
                 .help = "Targets that must be present; by default every one that is",
                 .comma_separated = true,
                 .choices = runnable_targets(true)},
                tuning_option(launch.tuning),
                knob_option(launch.knobs),
                {"--seed", &seed, "N", "Choose other random inputs"},
            },
            "A .kg file, or a manifest to test every module and parameter set of");
    }

    int run(const CommonOptions& options) override {
        common = options;
        if (is_manifest(launch.path))
            test_manifest();
        else
            test_module();
        if (failed > 0) throw UserError(fmt::format("{} of {} kernels did not pass", failed, tested));
        return 0;
    }

private:
    void test_manifest() {
        if (!words.empty()) throw UsageError("kernels and arguments can be named only with a .kg file");
        Job given{.common = common, .tuning = launch.tuning, .knobs = launch.knobs};
        given.generate.fast_math = launch.fast_math;
        given.generate.gap_chip = launch.gap_chip;
        for (const Job& job : jobs_of({launch.path}, given, false)) {
            fmt::print("module {}\n", job.generate.name);
            launch.path = job.source;
            launch.tuning = job.tuning;
            launch.knobs = job.knobs;
            launch.fast_math = job.generate.fast_math;
            launch.gap_chip = job.generate.gap_chip;
            common = job.common;
            test_module();
        }
    }

    void test_module() {
        const CheckedModule checked = load_checked(launch.path, common);
        const ir::Module module = chosen_kernels(checked.module);
        std::vector<std::vector<Inputs>> settings;
        settings.reserve(module.kernels.size());
        for (const ir::Kernel& kernel : module.kernels) settings.push_back(test_settings(kernel, words));

        open_devices(module);
        std::vector<const Device*> opened;
        for (const auto& [target, device] : devices) opened.push_back(device.get());
        for (size_t k = 0; k < module.kernels.size(); k++) {
            const ir::Kernel& kernel = module.kernels[k];
            const TestOptions test_options{static_cast<uint64_t>(seed), launch.fast_math};
            if (!print_report(kernel, test_kernel(kernel, settings[k], opened, test_options))) failed++;
            std::fflush(stdout);
        }
        tested += module.kernels.size();
        devices.clear();
    }

    /// Takes their names out of `words`.
    ir::Module chosen_kernels(const ir::Module& whole) {
        const auto is_name = [](const std::string& word) { return word.find('=') == std::string::npos; };
        ir::Module module;
        for (const std::string& word : words)
            if (is_name(word) && std::ranges::find(module.kernels, word, &ir::Kernel::name) == module.kernels.end())
                module.kernels.push_back(find_kernel(whole, word));
        std::erase_if(words, is_name);
        if (module.kernels.empty()) module = whole;
        if (module.kernels.empty()) throw UserError(fmt::format("'{}' has no kernels to test", launch.path));
        for (const std::string& word : words)
            if (std::ranges::none_of(module.kernels,
                                     [&](const ir::Kernel& kernel) { return applies_to(kernel, word); }))
                parse_inputs(module.kernels[0], {word}); // throws, with a suggestion
        return module;
    }

    void open_devices(const ir::Module& module) {
        for (const std::string& target : runnable_targets(false)) {
            if (!targets.empty() && std::ranges::find(targets, target) == targets.end()) continue;
            try {
                devices.emplace_back(target, std::make_unique<Device>(module, launch.on(target, module, common)));
                fmt::print("{}: {}\n", target, devices.back().second->name());
            } catch (const Unavailable& reason) {
                if (!targets.empty()) throw;
                fmt::print("{}: skipped: {}\n", target, reason.what());
            }
        }
        if (targets.empty() && devices.empty()) throw UserError("no target can run here, so nothing was tested");
    }

    /// Gives whether the kernel passed.
    bool print_report(const ir::Kernel& kernel, const TestReport& report) const {
        bool passed = true;
        for (size_t k = 0; k < devices.size(); k++) {
            const DeviceReport& result = report.devices[k];
            const std::string title = fmt::format("{} on {}", kernel.name, devices[k].first);
            if (!result.unsupported.empty()) {
                fmt::print("skip  {}: {}\n", title, result.unsupported);
            } else if (!result.difference.empty()) {
                fmt::print("FAIL  {}: {}\n      {}\n", title, result.difference,
                           run_command(kernel, devices[k].first, result.smallest));
                passed = false;
            } else if (result.judged == 0 && result.unjudged > 0) {
                fmt::print("FAIL  {}: no result could be judged, since rounding decides them all\n", title);
                passed = false;
            } else if (report.valid_cases > 0) {
                fmt::print("ok    {}: {}\n", title, summary_of(result));
            }
        }
        if (report.valid_cases == 0)
            fmt::print("FAIL  {}: no valid inputs were found; give some as name=value, here or in a '/// test:' line\n"
                       "      {}\n",
                       kernel.name, report.obstacle);
        else if (devices.empty())
            fmt::print("ok    {} on {}: {} cases ran, with nothing to compare\n", kernel.name, interpreter_name,
                       report.valid_cases);
        return passed && report.valid_cases > 0;
    }

    std::string run_command(const ir::Kernel& kernel, const std::string& target, const Inputs& inputs) const {
        Words command{"kgenc", "run", launch.path, kernel.name, "-t", target};
        for (const std::string& definition : common.definitions) command.insert(command.end(), {"-D", definition});
        for (const std::string& folder : common.include_folders) command.insert(command.end(), {"-I", folder});
        if (!launch.device.empty()) command.insert(command.end(), {"--device", launch.device});
        if (!launch.tuning.empty()) command.insert(command.end(), {"--tuning", launch.tuning});
        if (!launch.knobs.empty()) command.insert(command.end(), {"--knob", join(launch.knobs, ",")});
        if (!launch.gap_chip.empty()) command.insert(command.end(), {"--gap-chip", launch.gap_chip});
        if (launch.fast_math) command.emplace_back("--fast-math");
        for (std::string& word : words_for(kernel, inputs)) command.push_back(std::move(word));
        return join(command, " ", quoted_for_shell);
    }

    LaunchOptions launch;
    CommonOptions common;
    Words words, targets;
    int64_t seed = 0;
    size_t tested = 0, failed = 0;
    std::vector<std::pair<std::string, std::unique_ptr<Device>>> devices;
};

} // namespace

std::unique_ptr<Command> make_test_command() { return std::make_unique<Test>(); }

} // namespace kgenc
