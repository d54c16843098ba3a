#include "cli/launch_options.hpp"
#include "cli/tuning.hpp"
#include "parser/text.hpp"
#include "runner/tuner.hpp"

namespace kgenc {
namespace {

std::string plan_text(const KnobValues& knobs) {
    if (knobs.empty()) return "the default plan";
    return join(knobs, " ", [](const auto& knob) { return fmt::format("{}={}", knob.first, knob.second); });
}

void print_progress(const Candidate& candidate) {
    if (candidate.rejection.empty())
        fmt::print("{:12.2f} us  {}\n", 1e6 * candidate.seconds, plan_text(candidate.knobs));
    else
        fmt::print("{:>15}  {}: {}\n", "rejected", plan_text(candidate.knobs), candidate.rejection);
    std::fflush(stdout);
}

class Tune : public Command {
public:
    std::vector<Option> options() override {
        return launch.around({
            {"kernel", &kernel_name, "NAME", "The kernel to tune", true},
            {"arguments", &words, "NAME=VALUE", "As for bench"},
            {.names = "-t,--target",
             .value = &target,
             .value_name = "TARGET",
             .help = "Where to run; " + target + " by default",
             .choices = runnable_targets(false)},
            {"--tuning", &path, "FILE", "The file to add the best plan to", true},
            {"--seconds", &seconds, "N", "Try no more knobs after so long; 300 by default"},
        });
    }

    int run(const CommonOptions& common) override {
        require_assignments(words);
        if (seconds <= 0) throw UsageError("--seconds must be positive");
        if (find_target(target)->knobs == nullptr)
            throw UserError(fmt::format("the target {} has nothing to tune", target));
        const CheckedModule checked = load_checked(launch.path, common);
        const ir::Kernel& kernel = find_kernel(checked.module, kernel_name);
        check_tuning_file(path);
        const Inputs given = with_sizes(kernel, parse_inputs(kernel, words));
        const Tuned best = tune(kernel, given, launch.on(target, checked.module, common), static_cast<double>(seconds),
                                &print_progress);

        const std::string sizes = join(kernel.sizes, "", [&](const ir::Var& size) {
            return fmt::format(", {}={}", size->name, given.values.at(size)[0].integer());
        });
        const std::string note =
            fmt::format("{:.2f} us against {:.2f} us untuned{}", 1e6 * best.seconds, 1e6 * best.untuned_seconds, sizes);
        save_tuning(path, {launch.path, common, checked.module}, best.plan, note);
        fmt::print("saved for {} on {}: {} ({})\n", kernel_name, best.plan.device, plan_text(best.plan.knobs), note);
        return 0;
    }

private:
    LaunchOptions launch;
    std::string kernel_name, path, target = runnable_targets(false).front();
    std::vector<std::string> words;
    int64_t seconds = 300;
};

} // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<Tune>(); }

} // namespace kgenc
