#include "tests/random_kernels/subject.hpp"

#include "codegen/ir/print.hpp"
#include "runner/sizes.hpp"
#include "tests/random_kernels/generator.hpp"
#include "tests/random_kernels/lowering.hpp"
#include "tests/random_kernels/runnable.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::fuzz {
namespace {

/// Lowered code that takes more is taken never to end.
constexpr int64_t most_lowered_steps = 2'000'000'000;

/// A size follows from its name, so that it stays the same while the kernel shrinks.
Case random_case(const ir::Kernel& kernel, uint64_t seed, int number, const Budget& budget) {
    Random random(seed, 100 + number);
    Case wanted;
    Recipe& recipe = wanted.recipe;
    recipe = {.seed = random.bits(), .numbers = static_cast<Numbers>((seed + number) % 3)};
    if (random.below(12) == 0) recipe.indices = Indices::Stray;
    recipe.scatter_views = random.below(2) == 0;
    const bool aligned = number % 2 == 1;
    if (!aligned) recipe.offset = random.below(5);
    if (!aligned && random.below(2) == 0) recipe.pad = random.below(18);
    if (!kernel.in_place.empty() && random.below(3) == 0) recipe.in_place = random.one_of(kernel.in_place);
    std::map<ir::Var, int64_t> lengths;
    for (const ir::Var& size : kernel.sizes) {
        Random own(recipe.seed, size->name[0]);
        const auto any = static_cast<int64_t>(own.one_of(std::array{4.0, 20.0, 70.0, 300.0, budget.elements}));
        // The later cases are long on every side, so that they hold whole tiles.
        const int64_t longest = number < 4 ? any : std::max<int64_t>(any, 300);
        const int64_t length = own.below(24) == 0 ? 0 : 1 + own.below(longest);
        lengths[size] = aligned && own.below(4) != 0 ? (length + 15) / 16 * 16 : length;
    }
    // No budget bounds the other sides of an empty buffer, which could then be past GAP's limit.
    const bool is_empty = std::ranges::any_of(lengths, [](const auto& each) { return each.second == 0; });
    for (const auto& [size, length] : lengths)
        set_size(wanted.sizes, size, is_empty ? std::min<int64_t>(length, 304) : length);
    return wanted;
}

std::string outcome_text(const std::optional<Failure>& failure, const ir::Kernel& kernel) {
    return failure ? to_text(*failure, kernel) : "it succeeds";
}

std::string difference_in(const ir::Kernel& lowered, const Reference& reference) try {
    const Problem actual = reference.before.with_own_outputs();
    Problem run = actual;
    run.kernel = &lowered;
    const std::optional<Failure> failure = interpret(run, {.step_limit = most_lowered_steps});
    if (!failure && !reference.failure) return compare(reference, actual, false).difference;
    if (failure && reference.failure && failure->kind == reference.failure->kind) return "";
    // Stray indices can also break a promise, which then hides a fault that fused stages reach later.
    if (failure && failure->kind == Failure::Kind::BrokenPromise && reference.failure &&
        reference.failure->kind == Failure::Kind::Fault)
        return "";
    return fmt::format("{}; at first {}", outcome_text(failure, lowered), outcome_text(reference.failure, lowered));
} catch (const std::logic_error& error) {
    return error.what();
}

std::string case_text(const Trial& trial) {
    const ir::Kernel& kernel = *trial.reference.before.kernel;
    const Recipe& recipe = trial.tried.recipe;
    const auto size_text = [&](const ir::Var& size) {
        return fmt::format("{}={} ", size->name, trial.inputs.values.at(size)[0].integer());
    };
    return fmt::format(" (with {}offset={} pad={}{})", join(kernel.sizes, "", size_text), recipe.offset, recipe.pad,
                       recipe.in_place ? ", in place" : "");
}

} // namespace

std::string kernel_name(uint64_t seed) { return fmt::format("k{}", seed); }

std::string draft_of(uint64_t seed) { return Generator(kernel_name(seed), seed).kernel(); }

Subject::Subject(uint64_t seed, const std::string& source, int count, Budget budget)
    : seed(seed), checked(run_front_end({.path = kernel_name(seed) + ".kg", .text = source})) {
    const auto found = std::ranges::find(checked.module.kernels, kernel_name(seed), &ir::Kernel::name);
    if (checked.diagnostics.has_errors() || found == checked.module.kernels.end()) return;
    kernel = &*found;
    for (int number = 0; number < count; number++) {
        Case wanted = random_case(*kernel, seed, number, budget);
        // An error is worth one comparison; results are worth a few more tries.
        for (int tries = 0; tries < 3; tries++) {
            Trial trial = make_trial(*kernel, {}, wanted, budget);
            const std::optional<Failure> failure = trial.reference.failure;
            wanted = trial.tried;
            if (is_safe(trial) && (!failure || tries == 0)) trials.push_back(std::move(trial));
            if (!failure || failure->kind == Failure::Kind::OutOfSteps || !tame(wanted.recipe)) break;
        }
    }
}

bool Subject::can_be_judged() const {
    return std::ranges::any_of(trials, [](const Trial& trial) {
        return !trial.reference.failure && compare(trial.reference, trial.reference.after, false).judged > 0;
    });
}

std::optional<Finding> Subject::check_passes() const {
    std::string last_pass, last_text;
    const auto check = [&](const ir::Kernel& lowered, std::string_view pass) {
        last_pass = pass;
        if (const std::string text = to_text(lowered); std::exchange(last_text, text) == text) return;
        const ir::Kernel apart = promising_no_races(runnable(lowered, false));
        for (const Trial& trial : trials) {
            // In place, a tile may fetch what another writes, for a branch that is proved never to be taken.
            const std::string difference =
                difference_in(trial.tried.recipe.in_place ? runnable(lowered, true) : apart, trial.reference);
            if (!difference.empty()) throw Finding{last_pass, difference + case_text(trial)};
        }
    };
    try {
        check(*kernel, "prove_safety");
        lower_in_steps(*kernel, seed, check);
    } catch (const Finding& finding) {
        return finding;
    } catch (const std::logic_error& error) {
        return Finding{"the pass after " + last_pass, error.what()};
    }
    return {};
}

std::optional<Finding> Subject::check_on(const Device& device, const std::string& target) const {
    for (const Trial& trial : trials) {
        const Verdict verdict = judge(device, trial.reference, false);
        if (verdict.outcome == KGENC_FAILED)
            return Finding{"launching on " + target, verdict.difference + case_text(trial)};
        if (!verdict.difference.empty()) return Finding{target, verdict.difference + case_text(trial)};
    }
    return {};
}

} // namespace kgenc::fuzz
