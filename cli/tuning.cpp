#include "cli/tuning.hpp"

#include "cli/output.hpp"
#include "cli/tuning_file.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <filesystem>

namespace kgenc {
namespace {

constexpr DiagnosticKind stale_tuning{"stale-tuning"};

using Entries = std::vector<TuningEntry>;

/// Changes with anything that the kernel computes, imports and params included, but not with comments or spacing.
std::string fingerprint_of(const ir::Kernel& kernel) {
    std::string text = ir::to_text(kernel);
    ir::VarSet variables = ir::free_variables(kernel.body);
    for (const ir::FunctionRef& function : ir::called_functions(kernel.body))
        variables.merge(ir::free_variables(function->body));
    // The order of variables depends on the module's other kernels.
    std::multiset<std::string> tables;
    for (const ir::Var& variable : variables)
        tables.insert(join(variable->values, ",", [](ir::Scalar value) { return std::to_string(value.bits); }));
    text += join(tables, ";", std::identity());

    uint64_t hash = 0xcbf29ce484222325; // FNV-1a, because std::hash may differ between builds
    for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    return fmt::format("{:016x}", hash);
}

Entries entries_in(const std::string& path) { return parse_tuning(load_kept(path)); }

/// Whether the two sets give some param different values.
bool contradict(const std::vector<std::string>& these, const std::vector<std::string>& those) {
    for (const std::string& one : these)
        for (const std::string& other : those)
            if (one != other && defined_name(one) == defined_name(other)) return true;
    return false;
}

/// Why the planner cannot take the plan, or nothing.
std::string misfit(const TunedPlan& plan, const std::vector<Knob>& knobs) {
    for (const auto& [name, value] : plan.knobs) {
        const auto knob = std::ranges::find(knobs, name, &Knob::name);
        if (knob == knobs.end()) return fmt::format("it has no knob '{}'", name);
        if (std::ranges::count(knob->values, value) == 0)
            return fmt::format("'{}' is {}, which is not one of {}", name, value,
                               join(knob->values, ", ", [](int64_t offered) { return std::to_string(offered); }));
    }
    return "";
}

class PlanPicker {
public:
    PlanPicker(const TunedModule& tuned, const GenerateOptions& options) : tuned(tuned), options(options) {}

    /// `entries` are those with the kernel's name and the target's.
    void pick(const ir::Kernel& kernel, const Target& target, const Entries& entries) {
        const std::string fingerprint = fingerprint_of(kernel);
        const std::vector<Knob> knobs = target.knobs == nullptr ? std::vector<Knob>() : target.knobs(kernel, options);
        std::set<std::string> devices;
        for (const TuningEntry& entry : entries) {
            if (entry.fingerprint != fingerprint) continue;
            devices.insert(entry.device);
            if (const std::string reason = misfit(entry, knobs); !reason.empty())
                drop(entry, reason);
            else if (!entry.knobs.empty())
                plans.push_back(entry);
        }
        for (const TuningEntry& entry : entries)
            if (!devices.contains(entry.device) && entry.module == default_module_name(tuned.source) &&
                !contradict(entry.defines, tuned.common.definitions))
                drop(entry, "the kernel has changed since it was tuned");
    }

    std::vector<TunedPlan> plans;
    Diagnostics warnings;

private:
    void drop(const TuningEntry& entry, const std::string& reason) {
        warnings.warning(stale_tuning, entry.location,
                         fmt::format("the plan for '{}' on {} is not used: {}; run kgenc tune again", entry.kernel,
                                     entry.device, reason));
    }

    const TunedModule& tuned;
    const GenerateOptions& options;
};

} // namespace

Option knob_option(std::vector<std::string>& words) {
    return {"--knob", &words, "NAME=VALUE", "Override one of the planner's choices, as a tuning file would",
            false,    true};
}

KnobValues parse_knobs(const std::vector<std::string>& words, const ir::Module& module,
                       const std::vector<std::string>& targets) {
    if (words.empty()) return {};
    std::map<std::string, std::pair<std::string, int64_t>> offered;
    for (const Target& target : all_targets()) {
        if (target.knobs == nullptr || std::ranges::count(targets, target.name) == 0) continue;
        for (const ir::Kernel& kernel : module.kernels)
            for (const Knob& knob : target.knobs(kernel, {}))
                for (const int64_t value : knob.values)
                    offered[fmt::format("{}={}", knob.name, value)] = {knob.name, value};
    }
    KnobValues knobs;
    for (const std::string& word : words) {
        if (!offered.contains(word))
            throw UsageError(fmt::format(
                "no kernel has the setting '{}'; there {}", word,
                offered.empty() ? "are none"
                                : "are " + join(offered, ", ", [](const auto& entry) { return entry.first; })));
        knobs.insert_or_assign(offered.at(word).first, offered.at(word).second);
    }
    return knobs;
}

Option tuning_option(std::string& path) {
    return {"--tuning", &path, "FILE", "Use the plans that kgenc tune found, on the devices that they are for"};
}

std::vector<TunedPlan> load_tuning(const std::string& path, const TunedModule& tuned,
                                   const std::vector<std::string>& targets, const GenerateOptions& options) {
    if (path.empty()) return {};
    const Entries all = entries_in(path);
    PlanPicker picker(tuned, options);
    for (const Target& target : all_targets())
        for (const ir::Kernel& kernel : tuned.module.kernels) {
            Entries own;
            std::ranges::copy_if(all, std::back_inserter(own), [&](const TuningEntry& entry) {
                return entry.kernel == kernel.name && entry.target == target.name;
            });
            if (!own.empty() && std::ranges::count(targets, target.name) > 0) picker.pick(kernel, target, own);
        }
    report(picker.warnings, tuned.common);
    return std::move(picker.plans);
}

void check_tuning_file(const std::string& path) {
    if (existing_text(path)) entries_in(path);
}

void save_tuning(const std::string& path, const TunedModule& tuned, const TunedPlan& plan, const std::string& note) {
    TuningEntry fresh{plan, fingerprint_of(find_kernel(tuned.module, plan.kernel)), default_module_name(tuned.source),
                      tuned.common.definitions, note};
    std::ranges::sort(fresh.defines);
    update_file(path, [&] {
        Entries entries = std::filesystem::exists(path) ? entries_in(path) : Entries();
        std::erase_if(entries, [&](const TuningEntry& old) {
            return old.kernel == fresh.kernel && old.target == fresh.target && old.device == fresh.device &&
                   (old.fingerprint == fresh.fingerprint ||
                    (old.module == fresh.module && old.defines == fresh.defines));
        });
        entries.push_back(fresh);
        return tuning_text(std::move(entries));
    });
}

} // namespace kgenc
