#pragma once
// One case of one kernel: its inputs, the interpreter's result, and a device's verdict.
#include "runner/device.hpp"
#include "runner/verify/cases.hpp"
#include "runner/verify/compare.hpp"

namespace kgenc {

struct Trial {
    Case tried;
    Inputs inputs;
    Reference reference;
};

struct Budget {
    int64_t steps;   ///< for the interpreter, in one case
    double elements; ///< in one buffer; lowered when the steps run out, so that later cases fit at once
};

/// Makes up the inputs and interprets them, at smaller sizes if the budget needs that. Throws UserError if the sizes
/// allow no inputs.
Trial make_trial(const ir::Kernel& kernel, const Inputs& given, Case wanted, Budget& budget);

/// Whether a device may be given the trial: a broken promise can crash it, also one that a fault has hidden.
bool is_safe(const Trial& trial);

struct Verdict : Comparison {
    kgenc_outcome outcome = KGENC_DONE;
};

/// Runs the reference's problem on a device. A refusal or a fault must be one there too.
Verdict judge(const Device& device, const Reference& reference, bool fast_math);

} // namespace kgenc
