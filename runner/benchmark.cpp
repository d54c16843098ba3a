#include "runner/benchmark.hpp"

#include "parser/text.hpp"
#include "runner/sizes.hpp"
#include "runner/timing.hpp"
#include "runner/verify/sample.hpp"
#include "runner/verify/trial.hpp"

#include <algorithm>

namespace kgenc {
namespace {

/// Other made-up inputs might do.
struct InvalidInputs : UserError {
    using UserError::UserError;
};

int64_t require_agreement(const Comparison& comparison, const Device& device) {
    if (!comparison.difference.empty())
        throw UserError(fmt::format("the result on {} is wrong: {}", device.name(), comparison.difference));
    if (comparison.judged == 0 && comparison.unjudged > 0)
        throw UserError("no result could be judged, since rounding decides them all; give other inputs");
    return comparison.judged;
}

/// For what cannot be sampled. The arrays that were given do not fit other sizes, so all are made up.
Reference reference_at_smaller_sizes(const ir::Kernel& kernel, Inputs given, Case wanted) {
    for (const ir::Var& size : kernel.sizes) given.values.erase(size);
    for (auto& [buffer, input] : given.buffers) input.array = {};
    Budget budget{.steps = 30'000'000, .elements = 1'200'000};
    for (;;) {
        Trial trial = make_trial(kernel, given, wanted, budget);
        if (!trial.reference.failure) return std::move(trial.reference);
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

Workload make_workload(const ir::Kernel& kernel, const Inputs& given, const Recipe& recipe,
                       const BenchmarkOptions& options) {
    Inputs inputs = given;
    inputs.values = valid_values(kernel, given, {given.values, recipe});
    make_up_buffers(kernel, inputs, recipe);
    const Problem problem = make_problem(kernel, std::move(inputs));
    std::optional<Reference> reference =
        options.check_all ? make_reference(problem, std::nullopt) : affordable_reference(problem);
    if (!reference)
        return {problem, reference_at_smaller_sizes(kernel, given, {problem.values, recipe}), Coverage::SmallerSizes,
                options.fast_math};
    if (reference->failure) throw InvalidInputs(to_text(*reference->failure, kernel));
    const Coverage coverage = reference->is_sample ? Coverage::Sample : Coverage::Whole;
    return {problem, std::move(*reference), coverage, options.fast_math};
}

} // namespace

Inputs with_sizes(const ir::Kernel& kernel, Inputs given) {
    solve_sizes(kernel, given);
    complete_sizes(kernel, given.values);
    return given;
}

Measurement measure(const Device& device, const Workload& workload) {
    const Resident resident(device, workload.problem);
    const LaunchResult launch = resident.launch();
    if (launch.outcome == KGENC_FAULT) throw InvalidInputs(launch.message);
    if (launch.outcome != KGENC_DONE) throw UserError(launch.message);
    Measurement measured{.counts = device.counts(), .result = workload.problem.with_own_outputs(true)};
    resident.download(measured.result);
    measured.judged = require_agreement(workload.coverage == Coverage::SmallerSizes
                                            ? judge(device, workload.reference, workload.fast_math)
                                            : compare(workload.reference, measured.result, workload.fast_math),
                                        device);
    if (!measured.counts) measured.seconds = time_launch(resident);
    return measured;
}

Benchmark benchmark(const Device& device, const ir::Kernel& kernel, const Inputs& given,
                    const BenchmarkOptions& options) {
    // Distinct indices suit a scatter, which a sample could not show to collide, as well as a gather.
    Recipe recipe{.seed = options.seed, .indices = Indices::Distinct, .poison_outputs = true};
    std::string obstacle;
    do {
        try {
            Workload workload = make_workload(kernel, given, recipe, options);
            Measurement measured = measure(device, workload);
            return {std::move(workload), std::move(measured)};
        } catch (const InvalidInputs& reason) {
            if (obstacle.empty()) obstacle = reason.what();
        }
    } while (makes_up_integers(kernel, given) && tame(recipe));
    throw UserError(obstacle);
}

} // namespace kgenc
