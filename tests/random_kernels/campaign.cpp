#include "tests/random_kernels/campaign.hpp"

#include "backends/compilation.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"
#include "tests/random_kernels/draft.hpp"
#include "tests/random_kernels/isolate.hpp"
#include "tests/random_kernels/knobs.hpp"
#include "tests/random_kernels/lowering.hpp"
#include "tests/random_kernels/subject.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <list>
#include <unistd.h>

namespace kgenc::fuzz {
namespace {

/// A build or a kernel that takes longer is taken never to end.
constexpr int64_t most_seconds = 300;

enum class State : uint8_t { Untried, Refused, Unjudged, Agrees, Differs };

struct Entry {
    uint64_t seed;
    std::string source;
};

/// What a child process has to say about one kernel.
struct Result {
    State state;
    char where[64], what[1500];

    void set(const Finding& finding) {
        *fmt::format_to_n(where, sizeof where - 1, "{}", finding.where).out = 0;
        *fmt::format_to_n(what, sizeof what - 1, "{}", finding.what).out = 0;
        state = State::Differs;
    }
};

struct Results {
    Result of[family_size];
    Result* current; ///< which a crash is blamed on, if any
};

struct Tally {
    std::atomic<uint64_t> families, counts[5];
    std::atomic<uint64_t>& operator[](State state) { return counts[static_cast<size_t>(state)]; }
};

std::string message_of(const std::exception_ptr& thrown) try {
    std::rethrow_exception(thrown);
} catch (const Unavailable&) {
    throw;
} catch (const Diagnostic& limit) {
    return limit.message;
} catch (const std::exception& error) {
    return error.what();
}

class Campaign {
public:
    explicit Campaign(const Options& options) : options(options), target(find_target(options.target)) {
        if (target != nullptr) offered = offered_knobs(*target);
        if (target == nullptr && !options.target.empty()) throw UserError("there is no target " + options.target);
    }

    bool run() {
        if (!options.print.empty()) {
            for (uint64_t k = 0; k < options.count; k++) print(entry_for(options.seed + k));
            return true;
        }
        std::vector<int> workers(options.jobs);
        for (int& worker : workers) worker = start_child([&] { work(); });
        for (const int worker : workers)
            if (const std::string death = wait_for(worker); !death.empty()) throw UserError(death);
        fmt::print("{} from seed {}: {} kernels agree, {} differ, {} gave nothing to judge, {} were refused\n",
                   target == nullptr ? "passes" : options.target, options.seed, tally[State::Agrees].load(),
                   tally[State::Differs].load(), tally[State::Unjudged].load(), tally[State::Refused].load());
        if (tally[State::Agrees] + tally[State::Differs] == 0) throw UserError("no kernel was compared");
        return tally[State::Differs] == 0;
    }

private:
    const Options& options;
    const Target* target;
    std::vector<Knob> offered;
    time_t deadline = std::time(nullptr) + static_cast<time_t>(options.seconds);
    Tally& tally = make_shared_with_children<Tally>();
    Results* results = nullptr;

    int64_t seconds_left() const { return deadline - std::time(nullptr); }
    bool is_over() { return seconds_left() <= 0 || tally[State::Differs] >= options.findings; }

    Entry entry_for(uint64_t seed) const {
        return {seed, options.source.empty() ? render(draft_of(seed)) : read_source_file(options.source).text};
    }

    GenerateOptions generate_options(uint64_t seed) const {
        return {.name = "random",
                .knobs = knobs_for(seed, offered),
                .gap_chip = seed / family_size % 2 == 0 ? "gap8" : "gap9"};
    }

    void print(const Entry& entry) const {
        if (options.print == "source") return fmt::print("{}\n", entry.source);
        const Subject shown(entry.seed, entry.source, 0, {});
        if (!shown.is_accepted()) return fmt::print("{}", shown.checked.diagnostics.render(false));
        if (target != nullptr && options.print == "plans")
            return fmt::print("{}\n", target->explain(*shown.kernel, generate_options(entry.seed)));
        if (target != nullptr) {
            for (const GeneratedFile& file : target->generate({{{*shown.kernel}}, generate_options(entry.seed)}))
                if (file.name.ends_with(options.print)) fmt::print("{}", file.text);
            return;
        }
        const auto show = [&](const ir::Kernel& kernel, std::string_view pass) {
            if (pass == options.print) fmt::print("{}\n", to_text(kernel));
        };
        show(*shown.kernel, "prove_safety");
        lower_in_steps(*shown.kernel, entry.seed, show);
    }

    void begin(Result* result) const {
        results->current = result;
        if (seconds_left() <= 0) std::raise(SIGALRM);
        alarm(std::clamp<int64_t>(seconds_left(), 1, most_seconds));
    }

    void attempt(Result& result, const std::string& where, ir::Callback<void()> step) const try {
        begin(&result);
        step();
    } catch (...) {
        result.set({where, message_of(std::current_exception())});
    }

    static void record(Result& result, const Subject& subject, const std::optional<Finding>& finding) {
        result.state = subject.can_be_judged() ? State::Agrees : State::Unjudged;
        if (finding) result.set(*finding);
    }

    /// It leaves untried the kernels that another has kept from running.
    void try_in_child(std::span<const Entry> entries) const {
        std::list<Subject> subjects;
        std::vector<std::pair<const Subject*, Result*>> waiting;
        for (size_t k = 0; k < entries.size(); k++) {
            Result& result = results->of[k];
            attempt(result, "the front end or the interpreter", [&] {
                // Building for a target costs so much that each kernel deserves more and larger trials.
                const Subject& subject =
                    target == nullptr
                        ? subjects.emplace_back(entries[k].seed, entries[k].source, 2, Budget{40'000, 600})
                        : subjects.emplace_back(entries[k].seed, entries[k].source, 6, Budget{600'000, 40'000});
                if (!subject.is_accepted())
                    result.state = State::Refused;
                else if (target == nullptr)
                    record(result, subject, subject.check_passes());
                else if (!subject.can_be_judged())
                    result.state = State::Unjudged;
                else
                    waiting.emplace_back(&subject, &result);
            });
        }
        if (!waiting.empty()) try_on_target(waiting);
    }

    void try_on_target(const std::vector<std::pair<const Subject*, Result*>>& waiting) const {
        const GenerateOptions generate = generate_options(waiting[0].first->seed);
        set_test_flags(waiting[0].first->seed);
        ir::Module module;
        for (const auto& [subject, result] : waiting) module.kernels.push_back(*subject->kernel);
        std::optional<Program> program;
        std::optional<Device> device;
        try {
            begin(nullptr);
            device.emplace(program.emplace(module, DeviceOptions{options.target, "", generate}), options.device);
        } catch (...) {
            const std::string message = message_of(std::current_exception());
            const std::string where = (program ? "building for " : "generating for ") + options.target;
            // Finding the culprit by halves takes several more builds.
            for (const auto& [subject, result] : waiting) {
                if (waiting.size() == 1 || (program && message.find(kernel_name(subject->seed)) != std::string::npos))
                    result->set({where, message});
                else if (!program)
                    attempt(*result, where, [&, kernel = subject->kernel] {
                        target->generate({{{*kernel}}, generate});
                    });
            }
            return;
        }
        for (const auto& [subject, result] : waiting) {
            begin(result);
            record(*result, *subject, subject->check_on(*device, options.target));
            // A device that has failed may fail at everything from then on.
            if (result->state == State::Differs && result->where != options.target) return;
        }
    }

    /// Gives one result for each entry.
    std::vector<Result> try_together(std::span<const Entry> entries) const {
        *results = {};
        const std::string death = wait_for(start_child([&] { try_in_child(entries); }));
        if (entries.size() == 1) results->current = results->of;
        if (!death.empty() && results->current != nullptr && seconds_left() > 1)
            results->current->set({"a crash", death});
        return {results->of, results->of + entries.size()};
    }

    void report(const Entry& entry, Result found) const {
        const auto end = std::time(nullptr) + static_cast<time_t>(options.shrink);
        const auto still_fails = [&](const std::string& source) {
            if (std::time(nullptr) >= end || seconds_left() <= 0) return false;
            const Result again = try_together(std::vector{Entry{entry.seed, source}})[0];
            if (again.state != State::Differs || std::string_view(again.where) != found.where) return false;
            found = again;
            return true;
        };
        const bool shrinks = options.source.empty() && options.shrink > 0;
        const std::string smallest = shrinks ? render(shrink(draft_of(entry.seed), still_fails)) : "";
        std::string knobs;
        for (const auto& [name, value] : knobs_for(entry.seed, offered)) knobs += fmt::format(" {}={}", name, value);
        fmt::print("seed {}{}: {}: {}\n{}", entry.seed, knobs, found.where, found.what, smallest);
        std::fflush(stdout);
    }

    void settle(std::span<const Entry> entries) {
        if (entries.empty() || is_over()) return;
        const std::vector<Result> found = try_together(entries);
        std::vector<Entry> untried;
        bool has_culprit = false;
        for (size_t k = 0; k < entries.size(); k++) {
            if (found[k].state == State::Untried) untried.push_back(entries[k]);
            if (found[k].state == State::Differs && tally[State::Differs] >= options.findings) return;
            tally[found[k].state]++;
            has_culprit = has_culprit || found[k].state == State::Differs;
            if (found[k].state == State::Differs) report(entries[k], found[k]);
        }
        const size_t half = has_culprit ? 0 : untried.size() / 2;
        settle(std::span(untried).first(half));
        settle(std::span(untried).subspan(half));
    }

    void work() {
        results = &make_shared_with_children<Results>();
        const uint64_t end = options.seed + options.count;
        while (!is_over()) {
            const uint64_t first = (options.seed / family_size + tally.families++) * family_size;
            if (first >= end) return;
            std::vector<Entry> entries;
            for (uint64_t seed = std::max(first, options.seed); seed < std::min(first + family_size, end); seed++)
                entries.push_back(entry_for(seed));
            settle(entries);
        }
    }
};

} // namespace

bool run_campaign(const Options& options) { return Campaign(options).run(); }

} // namespace kgenc::fuzz
