#include "cli/tuning.hpp"
#include "codegen/analysis/remaining_checks.hpp"
#include "parser/text.hpp"

namespace kgenc {
namespace {

void print_indented(std::string_view text, std::string_view indent) {
    for (const std::string_view line : split_lines(text)) fmt::print("{}{}\n", line.empty() ? "" : indent, line);
}

class Explain : public Command {
public:
    std::vector<Option> options() override {
        return {{"module", &path, "FILE", "A .kg file", true},
                {"kernel", &only, "NAME", "One kernel; by default all"},
                {"-t,--targets,--target", &targets, "LIST", "Whose plans to show; by default all", false, true,
                 target_names()},
                {"--fast-math", &generate.fast_math, "", "As when generating"},
                tuning_option(tuning),
                knob_option(knobs),
                gap_chip_option(generate.gap_chip)};
    }

    int run(const CommonOptions& common) override {
        const CheckedModule checked = load_checked(path, common);
        generate.name = default_module_name(path);
        if (targets.empty()) targets = target_names();
        generate.knobs = parse_knobs(knobs, checked.module, targets);
        generate.tuning = load_tuning(tuning, {path, common, checked.module}, targets, generate);
        std::span<const ir::Kernel> kernels = checked.module.kernels;
        if (!only.empty()) kernels = {&find_kernel(checked.module, only), 1};
        for (const ir::Kernel& kernel : kernels) {
            if (&kernel != kernels.data()) fmt::print("\n");
            explain(kernel);
        }
        return 0;
    }

private:
    void explain(const ir::Kernel& kernel) const {
        fmt::print("kernel {} ({})\n", kernel.name, kernel.location.file_and_line());
        for (const std::string& target : targets) {
            fmt::print("  plans for {}:\n", target);
            print_indented(find_target(target)->explain(kernel, generate), "    ");
        }
        print_indented(remaining_checks(kernel), "  ");
    }

    std::string path, only, tuning;
    std::vector<std::string> targets, knobs;
    GenerateOptions generate;
};

} // namespace

std::unique_ptr<Command> make_explain_command() { return std::make_unique<Explain>(); }

} // namespace kgenc
