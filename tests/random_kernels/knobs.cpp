#include "tests/random_kernels/knobs.hpp"

#include "codegen/front_end.hpp"
#include "parser/text.hpp"
#include "runner/verify/random.hpp"

namespace kgenc::fuzz {
namespace {

constexpr std::string_view common_kinds = R"(
kernel map(in f32 x(n), out f32 y(n)) { y = x; }
kernel transpose(in f32 x(h, w), out f32 y(w, h)) { y = x; }
kernel rows(in f32 x(h, w), out f32 y(h)) { y = sum(k : w, x); }
kernel bins(in u8 x(n), out u32 y(256) reduce(sum)) { foreach (i : n) y(x) += 1; }
kernel window(in f32 x(c, h, w) border(clamp), out f32 y(c, h, w)) {
    foreach (k : c, j : h, i : w) y = x(k - 1, j, i) + x(k, j - 1, i) + x(k, j, i - 1) + x;
})";

} // namespace

std::vector<Knob> offered_knobs(const Target& target) {
    std::vector<Knob> offered;
    if (target.knobs == nullptr) return offered;
    const CheckedModule checked = run_front_end({.path = "common.kg", .text = std::string(common_kinds)});
    std::map<std::string, Knob> by_name;
    for (const ir::Kernel& kernel : checked.module.kernels)
        for (const Knob& knob : target.knobs(kernel, {})) by_name.emplace(knob.name, knob);
    if (by_name.contains("plan")) by_name["plan"].values = {0, 1, 1, 2, 2, 3, 4, 5};
    for (const auto& [name, knob] : by_name) offered.push_back(knob);
    return offered;
}

KnobValues knobs_for(uint64_t seed, const std::vector<Knob>& offered) {
    const uint64_t family = seed / family_size;
    KnobValues chosen;
    if (family % 3 == 0) return chosen;
    Random random(family, 5);
    // Some plans suit only sizes that the interpreter has no time for.
    for (const Knob& knob : offered)
        if (knob.name == "plan" || random.below(3) == 0) chosen[knob.name] = random.one_of(knob.values);
    return chosen;
}

void set_test_flags(uint64_t seed) {
    const char* const additions[] = {"", " -DKG_TASK_WORK=64", " -DKG_TASK_WORK=64 -DKG_CACHE_BYTES=0",
                                     " -DKG_TASK_WORK=4096 -DKG_CACHE_BYTES=0"};
    const char* given = std::getenv("CFLAGS");
    const std::string flags =
        fmt::format("{} -DKG_CPU_PLANS=2{}", given == nullptr ? "" : given, additions[seed / family_size % 4]);
    setenv("CFLAGS", flags.c_str(), 1);
}

} // namespace kgenc::fuzz
