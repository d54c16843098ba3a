#include "runner/verify/trial.hpp"

#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace kgenc {
namespace {

bool outputs_are_unchanged(const Problem& before, const Problem& after) {
    return std::ranges::all_of(after.buffers, [&](const Buffer& buffer) {
        const Array& original = before.find(buffer.buffer)->allocation;
        return std::memcmp(original.memory.get(), buffer.allocation.memory.get(), original.bytes()) == 0;
    });
}

kgenc_outcome outcome_of(const std::optional<Failure>& failure) {
    if (!failure) return KGENC_DONE;
    return failure->kind == Failure::Kind::Refused ? KGENC_REFUSED : KGENC_FAULT;
}

} // namespace

Trial make_trial(const ir::Kernel& kernel, const Inputs& given, Case wanted, Budget& budget) {
    // What cannot be made smaller is worth a longer wait.
    constexpr int64_t patience = 100;
    for (int64_t steps = budget.steps;;) {
        Inputs inputs = given;
        inputs.values = valid_values(kernel, given, wanted);
        const double elements = largest_buffer(kernel, inputs.values);
        if (elements > budget.elements && halve_largest(kernel, given, wanted.sizes)) continue;
        make_up_buffers(kernel, inputs, wanted.recipe);
        Reference reference = make_reference(make_problem(kernel, inputs), steps);
        const bool too_long = reference.failure && reference.failure->kind == Failure::Kind::OutOfSteps;
        if (!too_long || steps > budget.steps) return {std::move(wanted), std::move(inputs), std::move(reference)};
        // Odd numbers can keep a loop going at any size.
        if (std::exchange(wanted.recipe.numbers, Numbers::Plain) != Numbers::Plain) continue;
        if (halve_largest(kernel, given, wanted.sizes))
            budget.elements = std::min(budget.elements, elements * 0.6);
        else
            steps *= patience;
    }
}

bool is_safe(const Trial& trial) {
    const std::optional<Failure>& failure = trial.reference.failure;
    if (!failure || failure->kind == Failure::Kind::Refused) return true;
    // After a fault a point carries on with zeros, which need not end a loop.
    const ir::Block& body = trial.reference.before.kernel->body;
    const auto has_loop = [](const ir::FunctionRef& function) { return ir::contains<ir::While>(function->body); };
    return failure->kind == Failure::Kind::Fault && !ir::contains<ir::While>(body) &&
           std::ranges::none_of(ir::called_functions(body), has_loop) &&
           !ir::contains_expr(body, [](const ir::Expr& expr) { return expr->access.unchecked; });
}

Verdict judge(const Device& device, const Reference& reference, bool fast_math) {
    const Resident resident(device, reference.before);
    const LaunchResult result = resident.launch();
    Verdict verdict{{}, result.outcome};
    if (result.outcome != outcome_of(reference.failure)) {
        verdict.difference = result.outcome == KGENC_DONE ? "the launch succeeds" : result.message;
        if (reference.failure)
            verdict.difference += ", but in the interpreter " + to_text(*reference.failure, *reference.before.kernel);
        else if (result.outcome == KGENC_REFUSED || result.outcome == KGENC_FAULT)
            verdict.difference += ", but the interpreter succeeds";
        return verdict;
    }
    if (result.outcome == KGENC_FAULT) return verdict;
    const Problem actual = reference.before.with_own_outputs(true);
    resident.download(actual);
    if (result.outcome == KGENC_DONE) return {compare(reference, actual, fast_math), KGENC_DONE};
    if (!outputs_are_unchanged(reference.before, actual)) verdict.difference = "a refused launch changed a buffer";
    return verdict;
}

} // namespace kgenc
