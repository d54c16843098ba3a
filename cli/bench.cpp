#include "cli/launch_options.hpp"
#include "cli/tuning.hpp"
#include "parser/text.hpp"
#include "runner/benchmark.hpp"
#include "runner/cluster.hpp"
#include "runner/timing.hpp"

#include <nlohmann/json.hpp>

namespace kgenc {
namespace {

struct CoverageName {
    std::string_view key, phrase;
};
constexpr CoverageName coverage_names[] = {
    {"whole", "all of them"}, {"sample", "a sample"}, {"smaller_sizes", "at smaller sizes; see --check-all"}};

class Bench : public Command {
public:
    std::vector<Option> options() override {
        return launch.around({
            {"kernel", &kernel_name, "NAME", "The kernel to time", true},
            {"arguments", &words, "NAME=VALUE", "Sizes, and any arguments as for run; the rest are random"},
            {.names = "-t,--target",
             .value = &target,
             .value_name = "TARGET",
             .help = "Where to run; " + target + " by default",
             .choices = runnable_targets(false)},
            tuning_option(launch.tuning),
            knob_option(launch.knobs),
            {"--json", &json, "", "Print one JSON object"},
            {"--check-all", &check_all, "", "Check every result, however long the interpreter takes"},
            {"--seed", &seed, "N", "Choose other random inputs"},
        });
    }

    int run(const CommonOptions& common) override {
        require_assignments(words);
        const CheckedModule checked = load_checked(launch.path, common);
        const ir::Kernel& kernel = find_kernel(checked.module, kernel_name);
        const Inputs given = with_sizes(kernel, parse_inputs(kernel, words));
        const ir::Module alone{{kernel}};
        if (target == "gap" && launch.device.empty()) launch.device = emulated_cluster;
        const Device device(alone, launch.on(target, alone, common));
        const Benchmark result =
            benchmark(device, kernel, given, {static_cast<uint64_t>(seed), launch.fast_math, check_all});
        if (result.measured.counts)
            print_counts(result, *result.measured.counts, device.name());
        else
            print(result, device.name(), copy_bandwidth(device));
        return 0;
    }

private:
    void print_counts(const Benchmark& benchmark, const ClusterCounts& counts, const std::string& device) const {
        const int64_t traffic = least_traffic(benchmark.workload.problem);
        const CoverageName& coverage = coverage_names[static_cast<size_t>(benchmark.workload.coverage)];
        const bool is_emulated = device.find(emulated_cluster) != std::string::npos;
        if (json) {
            nlohmann::ordered_json object = {{"kernel", kernel_name},
                                             {"target", target},
                                             {"device", device},
                                             {"bytes", traffic},
                                             {"dma_bytes", counts.bytes_in + counts.bytes_out},
                                             {"dma_commands", counts.copies},
                                             {"tiles", counts.forks},
                                             {"checked", coverage.key},
                                             {"checked_results", benchmark.measured.judged}};
            if (is_emulated)
                object.update({{"instructions", counts.instructions},
                               {"busiest_core_instructions", counts.longest_path},
                               {"driver_instructions", counts.master_instructions}});
            return fmt::print("{}\n", object.dump());
        }
        fmt::print("{} on {} ({})\n", kernel_name, target, device);
        fmt::print("  checked       {} results, {}\n", benchmark.measured.judged, coverage.phrase);
        if (is_emulated)
            fmt::print("  instructions  {} on all cores, {} on the busiest, and {} for checks and tiling; not a chip's "
                       "cycles\n",
                       counts.instructions, counts.longest_path, counts.master_instructions);
        fmt::print("  DMA           {} bytes in {} commands, for {} bytes of buffers\n",
                   counts.bytes_in + counts.bytes_out, counts.copies, traffic);
        fmt::print("  tiles         {}\n", counts.forks);
    }

    void print(const Benchmark& benchmark, const std::string& device, double copy_rate) const {
        const Measurement& result = benchmark.measured;
        const int64_t traffic = least_traffic(benchmark.workload.problem);
        const auto bytes = static_cast<double>(traffic);
        const double microseconds = 1e6 * result.seconds, floor = 1e6 * bytes / copy_rate;
        const double gigabytes_a_second = bytes / result.seconds / 1e9;
        const CoverageName& coverage = coverage_names[static_cast<size_t>(benchmark.workload.coverage)];
        if (json) {
            const nlohmann::ordered_json object = {{"kernel", kernel_name},
                                                   {"target", target},
                                                   {"device", device},
                                                   {"microseconds", microseconds},
                                                   {"floor_microseconds", floor},
                                                   {"bytes", traffic},
                                                   {"gigabytes_per_second", gigabytes_a_second},
                                                   {"copy_gigabytes_per_second", copy_rate / 1e9},
                                                   {"checked", coverage.key},
                                                   {"checked_results", result.judged}};
            return fmt::print("{}\n", object.dump());
        }
        fmt::print("{} on {} ({})\n", kernel_name, target, device);
        fmt::print("  checked  {} results, {}\n", result.judged, coverage.phrase);
        fmt::print("  time     {:.2f} us, {:.1f} GB/s for {} bytes\n", microseconds, gigabytes_a_second, traffic);
        fmt::print("  floor    {:.2f} us, at the {:.1f} GB/s of a copy\n", floor, copy_rate / 1e9);
        if (floor > 0) fmt::print("  ratio    {:.2f}x the floor\n", microseconds / floor);
    }

    LaunchOptions launch;
    std::string kernel_name, target = runnable_targets(false).front();
    std::vector<std::string> words;
    bool json = false, check_all = false;
    int64_t seed = 0;
};

} // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<Bench>(); }

} // namespace kgenc
