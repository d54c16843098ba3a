#include "runner/benchmark.hpp"

#include "parser/text.hpp"
#include "runner/sizes.hpp"
#include "runner/timing.hpp"
#include "runner/verify/sample.hpp"
#include "runner/verify/trial.hpp"

#include <algorithm>

namespace kgenc {
namespace {

int64_t require_agreement(const Comparison& comparison, const Device& device) {
    if (!comparison.difference.empty())
        throw UserError(fmt::format("the result on {} is wrong: {}", device.name(), comparison.difference));
    if (comparison.judged == 0 && comparison.unjudged > 0)
        throw UserError("no result could be judged, since rounding decides them all; give other inputs");
    return comparison.judged;
}

/// For what cannot be sampled. The arrays that were given do not fit other sizes, so all are made up.
int64_t check_at_smaller_sizes(const Device& device, const ir::Kernel& kernel, Inputs given, Case wanted,
                               bool fast_math) {
    for (const ir::Var& size : kernel.sizes) given.values.erase(size);
    for (auto& [buffer, input] : given.buffers) input.array = {};
    Budget budget{.steps = 30'000'000, .elements = 1'200'000};
    for (;;) {
        const Trial trial = make_trial(kernel, given, wanted, budget);
        if (!trial.reference.failure) return require_agreement(judge(device, trial.reference, fast_math), device);
        if (!tame(wanted.recipe))
            throw UserError(fmt::format("the result is too large to check, and at smaller sizes {}; try --check-all",
                                        to_text(*trial.reference.failure, kernel)));
    }
}

/// Whether other made-up integers could make a launch valid.
bool makes_up_integers(const ir::Kernel& kernel, const Inputs& given) {
    return std::ranges::any_of(kernel.arguments, [&](const ir::Var& argument) {
        const auto buffer = given.buffers.find(argument);
        return ir::is_integer(argument->type) && argument->direction != ir::Direction::Out &&
               !given.values.contains(argument) && (buffer == given.buffers.end() || !buffer->second.array);
    });
}

/// Gives the reason if the inputs are not valid.
std::variant<Benchmark, std::string> attempt(const Device& device, const ir::Kernel& kernel, const Inputs& given,
                                             const Recipe& recipe, const BenchmarkOptions& options) {
    Inputs inputs = given;
    inputs.values = valid_values(kernel, given, {given.values, recipe});
    make_up_buffers(kernel, inputs, recipe);
    const Problem problem = make_problem(kernel, std::move(inputs));
    const std::optional<Reference> reference =
        options.check_all ? make_reference(problem, std::nullopt) : affordable_reference(problem);
    if (reference && reference->failure) return to_text(*reference->failure, kernel);

    Benchmark result{.bytes = least_traffic(problem), .coverage = Coverage::SmallerSizes};
    if (!reference)
        result.judged = check_at_smaller_sizes(device, kernel, given, {problem.values, recipe}, options.fast_math);
    const Resident resident(device, problem);
    const LaunchResult launch = resident.launch();
    if (launch.outcome == KGENC_FAULT) return launch.message;
    if (launch.outcome != KGENC_DONE) throw UserError(launch.message);
    if (reference) {
        const Problem actual = problem.with_own_outputs(true);
        resident.download(actual);
        result.judged = require_agreement(compare(*reference, actual, options.fast_math), device);
        result.coverage = reference->is_sample ? Coverage::Sample : Coverage::Whole;
    }
    result.seconds = time_launch(resident);
    return result;
}

} // namespace

Inputs with_sizes(const ir::Kernel& kernel, Inputs given) {
    solve_sizes(kernel, given);
    complete_sizes(kernel, given.values);
    return given;
}

Benchmark benchmark(const Device& device, const ir::Kernel& kernel, const Inputs& given,
                    const BenchmarkOptions& options) {
    // Distinct indices suit a scatter, which a sample could not show to collide, as well as a gather.
    Recipe recipe{.seed = options.seed, .indices = Indices::Distinct};
    std::string obstacle;
    do {
        auto outcome = attempt(device, kernel, given, recipe, options);
        if (const auto* result = std::get_if<Benchmark>(&outcome)) return *result;
        if (obstacle.empty()) obstacle = std::get<std::string>(outcome);
    } while (makes_up_integers(kernel, given) && tame(recipe));
    throw UserError(obstacle);
}

} // namespace kgenc
