#include "runner/tuner.hpp"

#include "backends/compilation.hpp"

#include <chrono>
#include <list>
#include <set>

namespace kgenc {
namespace {

/// A smaller gain may be noise.
constexpr double least_gain = 1.02;

class Tuner {
public:
    Tuner(const ir::Kernel& kernel, const Inputs& given, const DeviceOptions& options,
          ir::Callback<void(const Candidate&)> tried)
        : module{{kernel}}, options(options), tried(tried), untuned(module, options) {
        const Device device(untuned, options.device);
        device_name = device.name();
        baseline = benchmark(device, kernel, given, {.fast_math = options.generate.fast_math});
        best.seconds = baseline.measured.seconds;
        seen.insert(code_for({}));
        tried(best);
    }

    /// Varies at least one knob, however long the default plan took.
    void search(double most_seconds) {
        const std::vector<Knob> knobs = find_target(options.target)->knobs(module.kernels[0], options.generate);
        const auto in_time = [&] {
            return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < most_seconds;
        };
        for (bool improved = true; improved;) {
            improved = false;
            for (const Knob& knob : knobs)
                if (seen.size() == 1 || in_time()) improved |= vary(knob);
        }
    }

    /// The least of many times is partly luck, so the winner and the default plan meet again, in turns.
    Tuned confirm() const {
        const Tuned unchanged{plan_for({}), baseline.measured.seconds, baseline.measured.seconds};
        if (best.knobs.empty()) return unchanged;
        const Program winner = program_for(best.knobs);
        Tuned tuned{plan_for(best.knobs)};
        constexpr int rounds = 2;
        for (int round = 0; round < rounds; round++) {
            const double seconds = time_of(winner), untuned_seconds = time_of(untuned);
            if (seconds * least_gain > untuned_seconds) return unchanged;
            tuned.seconds += seconds / rounds;
            tuned.untuned_seconds += untuned_seconds / rounds;
        }
        return tuned;
    }

private:
    TunedPlan plan_for(const KnobValues& knobs) const {
        return {options.target, module.kernels[0].name, device_name, knobs};
    }

    std::string code_for(const KnobValues& knobs) const {
        GenerateOptions set = options.generate;
        set.knobs = knobs;
        std::string code;
        for (const GeneratedFile& file : find_target(options.target)->generate({module, set})) code += file.text;
        return code;
    }

    /// As `--tuning` would build it.
    Program program_for(const KnobValues& knobs) const {
        DeviceOptions tuned = options;
        tuned.generate.tuning = {plan_for(knobs)};
        return {module, tuned};
    }

    /// Throws UserError for a wrong result.
    double time_of(const Program& program) const {
        const Measurement measured = measure(Device(program, options.device), baseline.workload);
        // The interpreter may have judged only a sample, which could miss a gap.
        if (const std::string gap = gross_difference(baseline.measured.result, measured.result); !gap.empty())
            throw UserError(gap + " with the default plan");
        return measured.seconds;
    }

    /// Gives whether some value beat the best so far.
    bool vary(const Knob& knob) {
        std::list<std::pair<Candidate, Program>> candidates;
        for (const int64_t value : knob.values) {
            KnobValues knobs = best.knobs;
            knobs[knob.name] = value;
            if (seen.insert(code_for(knobs)).second) candidates.emplace_back(Candidate{knobs}, program_for(knobs));
        }
        // They are compiled side by side, and none while another is timed.
        for (const auto& [candidate, program] : candidates) program.wait();
        bool improved = false;
        for (auto& [candidate, program] : candidates) {
            try {
                candidate.seconds = time_of(program);
            } catch (const UserError& error) {
                candidate.rejection = error.what();
            }
            tried(candidate);
            if (!candidate.rejection.empty() || candidate.seconds * least_gain > best.seconds) continue;
            best = candidate;
            improved = true;
        }
        return improved;
    }

    const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    const ir::Module module;
    const DeviceOptions& options;
    ir::Callback<void(const Candidate&)> tried;
    const Program untuned;
    std::string device_name;
    Benchmark baseline;
    Candidate best;
    std::set<std::string> seen; ///< many settings give the same code, which could win only by noise
};

} // namespace

Tuned tune(const ir::Kernel& kernel, const Inputs& given, const DeviceOptions& options, double most_seconds,
           ir::Callback<void(const Candidate&)> tried) {
    Tuner tuner(kernel, given, options, tried);
    tuner.search(most_seconds);
    return tuner.confirm();
}

} // namespace kgenc
