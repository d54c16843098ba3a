// Compares random kernels in the interpreter with what each pass, or a target, makes of them. See docs/testing.md.
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"
#include "tests/random_kernels/draft.hpp"
#include "tests/random_kernels/lowering.hpp"
#include "tests/random_kernels/subject.hpp"

#include <csignal>
#include <ctime>
#include <fstream>
#include <unistd.h>

namespace kgenc::fuzz {
namespace {

constexpr std::string_view usage = R"(kgenc_random [options]
  --seed N        the first kernel's seed (1)
  --count N       kernels to try (100)
  --seconds N     stop sooner, after this much time
  --findings N    stop after this many differences (1)
  --target NAME   compare with a target, instead of after each pass
  --write FOLDER  only write modules for `kgenc test`
  --batch N       kernels in a module (20)
  --print STEP    only print each kernel: its "source", or its IR after a pass
  --source FILE   take this in place of the seed's own kernel
)";

struct Options {
    uint64_t seed = 1, count = 100, seconds = UINT32_MAX, findings = 1, batch = 20;
    std::string target, folder, print, source;
};

Options parse_options(int count, char** words) {
    Options options;
    const std::map<std::string, std::variant<uint64_t*, std::string*>> places{
        {"--seed", &options.seed},         {"--count", &options.count},   {"--seconds", &options.seconds},
        {"--findings", &options.findings}, {"--target", &options.target}, {"--write", &options.folder},
        {"--batch", &options.batch},       {"--print", &options.print},   {"--source", &options.source}};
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

std::string last_words;

/// A crash must still say which seed replays it.
void announce(uint64_t seed) {
    last_words = fmt::format("crashed at seed {}\n", seed);
    for (const int number : {SIGSEGV, SIGABRT, SIGFPE, SIGBUS, SIGILL})
        std::signal(number, [](int) { _exit(write(STDOUT_FILENO, last_words.data(), last_words.size()) > 0 ? 1 : 2); });
}

class Campaign {
public:
    explicit Campaign(Options options) : options(std::move(options)) {}

    int run() {
        const time_t start = std::time(nullptr);
        uint64_t seed = options.seed;
        for (; seed - options.seed < options.count && findings < options.findings; seed++) {
            if (static_cast<uint64_t>(std::time(nullptr) - start) >= options.seconds) break;
            announce(seed);
            options.print.empty() ? try_seed(seed) : print(seed);
            if (batch.size() == options.batch) finish_batch();
            std::fflush(stdout);
        }
        finish_batch();
        if (options.print.empty())
            fmt::print("seeds {} to {}: {} kernels {}, {} differ, {} gave nothing to judge, {} were refused\n",
                       options.seed, seed - 1, agreed, options.folder.empty() ? "agree" : "written", findings, unjudged,
                       refused);
        return findings == 0 ? 0 : 1;
    }

private:
    Options options;
    uint64_t agreed = 0, findings = 0, unjudged = 0, refused = 0;
    std::vector<std::unique_ptr<Subject>> batch;

    std::string draft(uint64_t seed) const {
        return options.source.empty() ? draft_of(seed) : read_source_file(options.source).text;
    }
    std::string source(uint64_t seed) const { return options.source.empty() ? render(draft(seed)) : draft(seed); }

    std::unique_ptr<Subject> subject(uint64_t seed, const std::string& text) const {
        // Building for a target costs so much that each kernel deserves more and larger trials.
        if (!options.target.empty()) return std::make_unique<Subject>(seed, text, 6, Budget{1'000'000, 40'000});
        return std::make_unique<Subject>(seed, text, 2, Budget{40'000, 600});
    }

    Device open(const ir::Module& module) const { return {module, {options.target, "", {.name = "random"}}}; }

    void print(uint64_t seed) const {
        if (options.print == "source") return fmt::print("{}\n", source(seed));
        const Subject shown(seed, source(seed), 0, {});
        if (!shown.is_accepted()) return fmt::print("{}", shown.checked.diagnostics.render(false));
        const auto show = [&](const ir::Kernel& kernel, std::string_view pass) {
            if (pass == options.print) fmt::print("{}\n", to_text(kernel));
        };
        show(*shown.kernel, "prove_safety");
        lower_in_steps(*shown.kernel, seed, show);
    }

    std::optional<Finding> check_alone(uint64_t seed, const std::string& text) const {
        std::string where = "the front end or the interpreter";
        try {
            const auto tried = subject(seed, text);
            if (!tried->is_accepted()) return {};
            if (options.target.empty()) return tried->check_passes();
            where = "building for " + options.target;
            return tried->check_on(open({{*tried->kernel}}), options.target);
        } catch (const Unavailable&) {
            throw;
        } catch (const Diagnostic& limit) {
            return Finding{where, limit.message};
        } catch (const std::exception& error) {
            return Finding{where, error.what()};
        }
    }

    void report(uint64_t seed, Finding finding) {
        findings++;
        fmt::print("seed {}: {}: {}\n", seed, finding.where, finding.what);
        std::fflush(stdout);
        if (!options.source.empty()) return;
        const std::string smallest = shrink(draft(seed), [&](const std::string& text) {
            const std::optional<Finding> again = check_alone(seed, text);
            if (again && again->where == finding.where) finding = *again;
            return again && again->where == finding.where;
        });
        fmt::print("{}// {}\n\n", render(smallest), finding.what);
    }

    void try_seed(uint64_t seed) try {
        auto tried = subject(seed, source(seed));
        if (!tried->is_accepted()) {
            refused++;
        } else if (options.target.empty() && options.folder.empty()) {
            count(*tried, tried->check_passes());
        } else if (tried->can_be_judged()) {
            batch.push_back(std::move(tried));
        } else {
            unjudged++;
        }
    } catch (const std::exception& error) {
        report(seed, {"the front end or the interpreter", error.what()});
    }

    void count(const Subject& tried, const std::optional<Finding>& finding) {
        if (finding)
            report(tried.seed, *finding);
        else
            (tried.can_be_judged() ? agreed : unjudged)++;
    }

    void write_batch() {
        const std::string path = fmt::format("{}/random_{}.kg", options.folder, batch.front()->seed);
        std::ofstream file(path);
        for (const auto& each : batch) file << source(each->seed) << '\n';
        if (!file.flush()) throw UserError("cannot write " + path);
        agreed += batch.size();
    }

    void run_batch() {
        std::vector<std::optional<Finding>> results;
        try {
            ir::Module module;
            for (const auto& each : batch) module.kernels.push_back(*each->kernel);
            const Device device = open(module);
            for (const auto& each : batch) {
                announce(each->seed);
                results.push_back(each->check_on(device, options.target));
            }
        } catch (...) {
            // One kernel has spoilt the module for the others.
            for (size_t k = results.size(); k < batch.size(); k++)
                results.push_back(check_alone(batch[k]->seed, source(batch[k]->seed)));
        }
        for (size_t k = 0; k < batch.size() && findings < options.findings; k++) count(*batch[k], results[k]);
    }

    void finish_batch() {
        if (!batch.empty()) options.folder.empty() ? run_batch() : write_batch();
        batch.clear();
    }
};

} // namespace
} // namespace kgenc::fuzz

int main(int count, char** words) try {
    return kgenc::fuzz::Campaign(kgenc::fuzz::parse_options(count, words)).run();
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
