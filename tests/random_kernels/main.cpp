// Compares random kernels in the interpreter with what each pass, or a target, makes of them. See docs/testing.md.
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "tests/random_kernels/campaign.hpp"

#include <map>
#include <variant>

namespace kgenc::fuzz {
namespace {

constexpr std::string_view usage = R"(kgenc_random [options]
  --seed N        the first kernel's seed (0)
  --count N       seeds to try (100)
  --jobs N        processes that try them (1)
  --seconds N     stop sooner, after this much time
  --findings N    stop after this many differences (1)
  --shrink N      seconds to spend on making a failing kernel small (120)
  --target NAME   compare with a target, instead of after each pass
  --device TEXT   part of its device's name, as for kgenc run
  --source FILE   take this in place of the seed's own kernel
  --print WHAT    only print each kernel's "source", its IR after a pass, or with
                  --target its "plans" or the generated file whose name ends so)";

Options parse_options(int count, char** words) {
    Options options;
    const std::map<std::string, std::variant<uint64_t*, std::string*>> places{
        {"--seed", &options.seed},         {"--count", &options.count},   {"--seconds", &options.seconds},
        {"--findings", &options.findings}, {"--target", &options.target}, {"--jobs", &options.jobs},
        {"--shrink", &options.shrink},     {"--print", &options.print},   {"--source", &options.source},
        {"--device", &options.device}};
    for (int k = 1; k < count; k += 2) {
        const auto found = places.find(words[k]);
        if (found == places.end() || k + 1 == count) throw UserError(std::string(usage));
        if (auto* const* number = std::get_if<uint64_t*>(&found->second))
            **number = std::stoull(words[k + 1]);
        else
            *std::get<std::string*>(found->second) = words[k + 1];
    }
    return options;
}

} // namespace
} // namespace kgenc::fuzz

int main(int count, char** words) try {
    return kgenc::fuzz::run_campaign(kgenc::fuzz::parse_options(count, words)) ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
