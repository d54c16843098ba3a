#include "runner/verify/tester.hpp"

#include "runner/sizes.hpp"

#include <algorithm>
#include <set>

namespace kgenc {
namespace {

constexpr Budget budget_for_a_case{.steps = 4'000'000, .elements = 200'000};
/// Agreement on errors is worth checking, but not again at every size.
constexpr int64_t most_errors = 6;
/// Oclgrind is a hundred times slower than the interpreter.
constexpr double most_simulated_points = 1200;

/// Cases that are a little simpler.
std::vector<Case> simpler_than(const Case& failing, const ir::Kernel& kernel, const Inputs& given) {
    std::vector<Case> cases;
    for (const ir::Var& size : kernel.sizes) {
        const int64_t length = failing.sizes.at(size)[0].integer();
        if (given.values.contains(size)) continue;
        // A fault often needs a size's remainder by a vector's length.
        const auto without = [&](int64_t part) { return length - length / part / 16 * 16; };
        for (const int64_t shorter :
             {int64_t{1}, without(2), length / 2, without(8), without(64), length - 16, length - 1})
            if (shorter > 0 && shorter < length) set_size(cases.emplace_back(failing).sizes, size, shorter);
    }
    const Recipe& recipe = failing.recipe;
    if (recipe.offset != 0) cases.emplace_back(failing).recipe.offset = 0;
    if (recipe.pad != 0) cases.emplace_back(failing).recipe.pad = 0;
    if (recipe.in_place) cases.emplace_back(failing).recipe.in_place.reset();
    return cases;
}

double product_of_sizes(const ir::Kernel& kernel, const Values& values) {
    double product = 1;
    for (const ir::Var& size : kernel.sizes)
        product *= std::max(1.0, static_cast<double>(values.at(size)[0].integer()));
    return product;
}

bool has_elements(const Problem& problem) {
    return std::ranges::all_of(problem.buffers,
                               [](const Buffer& buffer) { return !buffer.used || element_count(buffer.shape) > 0; });
}

class Tester {
public:
    Tester(const ir::Kernel& kernel, const std::vector<const Device*>& devices, const TestOptions& options)
        : kernel(kernel), devices(devices), options(options) {
        report.devices.resize(devices.size());
    }

    void test(Inputs setting) {
        given = std::move(setting);
        solve_sizes(kernel, given);
        budget = budget_for_a_case;
        simulated.clear();
        for (Case& wanted : awkward_cases(kernel, given, options.seed)) {
            if (options.fast_math) wanted.recipe.numbers = std::min(wanted.recipe.numbers, Numbers::Signed);
            if (!test_until_valid(wanted)) return;
        }
    }

    TestReport report;

private:
    std::optional<Trial> try_case(const Case& wanted) {
        try {
            return make_trial(kernel, given, wanted, budget);
        } catch (const UserError& error) {
            report.obstacle = error.what();
            return std::nullopt;
        }
    }

    /// False if the kernel seems never to end.
    bool test_until_valid(Case wanted) {
        bool error_seen = false;
        do {
            const std::optional<Trial> trial = try_case(wanted);
            if (!trial) continue;
            const std::optional<Failure>& failure = trial->reference.failure;
            if (is_safe(*trial) && !(failure && error_seen))
                for (size_t k = 0; k < devices.size(); k++) test_on(*devices[k], *trial, report.devices[k]);
            if (!failure) {
                if (has_elements(trial->reference.before) || all_sizes_are_given())
                    report.valid_cases++;
                else if (report.obstacle.empty())
                    report.obstacle = "a buffer that the kernel uses is empty in every case that ran";
                return true;
            }
            report.obstacle = to_text(*failure, kernel);
            if (failure->kind == Failure::Kind::OutOfSteps) return false;
            error_seen = true;
        } while (tame(wanted.recipe));
        return true;
    }

    bool all_sizes_are_given() const {
        return std::ranges::all_of(kernel.sizes, [&](const ir::Var& size) { return given.values.contains(size); });
    }

    /// At given sizes, many cases differ only in their seeds.
    bool is_worth_simulating(const Trial& trial, const DeviceReport& result) {
        if (!all_sizes_are_given())
            return result.cases == 0 || product_of_sizes(kernel, trial.inputs.values) <= most_simulated_points;
        const Recipe& recipe = trial.tried.recipe;
        const bool is_new = simulated.emplace(recipe.numbers, recipe.indices, recipe.offset, recipe.pad).second;
        return is_new || recipe.in_place || result.cases == 0;
    }

    void test_on(const Device& device, const Trial& trial, DeviceReport& result) {
        const bool is_error = trial.reference.failure.has_value();
        if (!result.difference.empty() || !result.unsupported.empty()) return;
        if (is_error && result.errors >= most_errors && trial.tried.recipe.indices != Indices::Stray) return;
        if (device.name().starts_with("Oclgrind") && !is_worth_simulating(trial, result)) return;
        const Verdict verdict = judge(device, trial.reference, options.fast_math);
        if (verdict.outcome == KGENC_UNSUPPORTED) {
            result.unsupported = verdict.difference;
        } else if (verdict.difference.empty()) {
            (is_error ? result.errors : result.cases)++;
            result.judged += verdict.judged;
            result.unjudged += verdict.unjudged;
        } else {
            result.difference = verdict.difference;
            result.smallest = trial.inputs;
            // A device that has failed may fail at everything from then on.
            if (verdict.outcome != KGENC_FAILED) shrink(device, trial.tried, result);
        }
    }

    void shrink(const Device& device, const Case& failing, DeviceReport& result) {
        constexpr int most_tries = 200;
        std::vector<Case> candidates = simpler_than(failing, kernel, given);
        for (size_t tries = 0, next = 0; tries < most_tries && next < candidates.size(); tries++) {
            const std::optional<Trial> trial = try_case(candidates[next++]);
            if (!trial || !is_safe(*trial)) continue;
            const Verdict verdict = judge(device, trial->reference, options.fast_math);
            if (verdict.difference.empty()) continue;
            result.difference = verdict.difference;
            result.smallest = trial->inputs;
            if (verdict.outcome == KGENC_FAILED) return;
            candidates = simpler_than(trial->tried, kernel, given);
            next = 0;
        }
    }

    const ir::Kernel& kernel;
    const std::vector<const Device*>& devices;
    const TestOptions& options;
    Inputs given;
    Budget budget = budget_for_a_case;
    std::set<std::tuple<Numbers, Indices, int64_t, int64_t>> simulated;
};

} // namespace

TestReport test_kernel(const ir::Kernel& kernel, const std::vector<Inputs>& settings,
                       const std::vector<const Device*>& devices, const TestOptions& options) {
    Tester tester(kernel, devices, options);
    for (const Inputs& setting : settings) tester.test(setting);
    return std::move(tester.report);
}

} // namespace kgenc
