#pragma once
// A random kernel under test.
#include "codegen/front_end.hpp"
#include "runner/verify/trial.hpp"

namespace kgenc::fuzz {

std::string kernel_name(uint64_t seed);
std::string draft_of(uint64_t seed);

/// What is wrong, and after which pass or on which target.
struct Finding {
    std::string where, what;
};

struct Subject {
    uint64_t seed = 0;
    CheckedModule checked;
    std::vector<Trial> trials; ///< none if the front end refused the source

    /// `budget` bounds each of the `count` trials.
    Subject(uint64_t seed, const std::string& source, int count, Budget budget);
    /// The trials point to the kernel.
    Subject(const Subject&) = delete;

    bool is_accepted() const { return kernel != nullptr; }
    /// Whether some result of some trial can be held to a bound.
    bool can_be_judged() const;
    std::optional<Finding> check_passes() const;
    std::optional<Finding> check_on(const Device& device, const std::string& target) const;

    const ir::Kernel* kernel = nullptr;
};

} // namespace kgenc::fuzz
