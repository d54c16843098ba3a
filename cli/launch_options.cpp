#include "cli/launch_options.hpp"

#include "cli/tuning.hpp"
#include "parser/text.hpp"

namespace kgenc {

std::vector<std::string> runnable_targets(bool with_interpreter) {
    std::vector<std::string> names;
    if (with_interpreter) names.emplace_back(interpreter_name);
    for (const Toolchain& toolchain : all_toolchains()) names.emplace_back(toolchain.target);
    return names;
}

std::vector<Option> LaunchOptions::around(std::vector<Option> own, const char* path_help) {
    own.insert(own.begin(), {"module", &path, "FILE", path_help, true});
    own.push_back(
        {"--device", &device, "TEXT", "Part of a device's name; by default the first GPU, else the first device"});
    own.push_back({"--fast-math", &fast_math, "", "Let the target reorder and approximate float arithmetic"});
    own.push_back(gap_chip_option(gap_chip));
    return own;
}

DeviceOptions LaunchOptions::on(const std::string& target, const ir::Module& module,
                                const CommonOptions& common) const {
    GenerateOptions generate{.name = default_module_name(path), .fast_math = fast_math, .gap_chip = gap_chip};
    if (target != interpreter_name) generate.knobs = parse_knobs(knobs, module, {target});
    generate.tuning = load_tuning(tuning, {path, common, module}, {target}, generate);
    return {target, device, generate};
}

void require_assignments(const std::vector<std::string>& words) {
    for (const std::string& word : words)
        if (word.find('=') == std::string::npos || word.starts_with('='))
            throw UsageError(fmt::format("'{}' is not name=value; quote a list that has spaces", word));
}

} // namespace kgenc
