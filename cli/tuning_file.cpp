#include "cli/tuning_file.hpp"

#include "cli/yaml_reader.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {
namespace {

constexpr DiagnosticKind bad_tuning{"bad-tuning"};

class TuningReader : YamlReader {
public:
    explicit TuningReader(const SourceFile& file) : YamlReader(file, bad_tuning, "a tuning file") {}

    std::vector<TuningEntry> read() const {
        if (root.IsNull()) return {};
        const Entries entries = top_entries();
        refuse_others(entries, {"version", "plans"});
        std::vector<TuningEntry> plans;
        std::map<std::vector<std::string>, Location> seen;
        for (const YAML::Node& item : items_of(required(entries, "plans", root).value)) {
            const TuningEntry& plan = plans.emplace_back(read_plan(item));
            const auto [first, is_new] =
                seen.try_emplace({plan.kernel, plan.fingerprint, plan.target, plan.device}, plan.location);
            if (!is_new) fail(item, "this kernel has two plans for one device", {{first->second, "first here"}});
        }
        return plans;
    }

private:
    void refuse_others(const Entries& entries, const std::vector<std::string>& keys) const {
        for (const Entry& entry : entries)
            if (std::ranges::count(keys, entry.key.Scalar()) == 0) refuse_key(entry, keys);
    }

    const Entry& required(const Entries& entries, std::string_view key, const YAML::Node& owner) const {
        const Entry* entry = find_entry(entries, key);
        if (entry == nullptr) fail(owner, fmt::format("'{}' is missing here", key));
        return *entry;
    }

    TuningEntry read_plan(const YAML::Node& item) const {
        const Entries entries = entries_of(item, "a plan");
        refuse_others(entries, {"kernel", "module", "defines", "fingerprint", "target", "device", "knobs", "note"});
        const auto text = [&](std::string_view key) { return text_of(required(entries, key, item)); };
        TuningEntry plan{{text("target"), text("kernel"), text("device")}, text("fingerprint"), text("module")};
        plan.location = location_of(required(entries, "kernel", item).value);
        if (const Entry* defines = find_entry(entries, "defines"))
            for (const YAML::Node& define : items_of(defines->value))
                plan.defines.push_back(text_of({defines->key, define}));
        std::ranges::sort(plan.defines);
        if (find_entry(entries, "note") != nullptr) plan.note = text("note");
        if (const Entry& knobs = required(entries, "knobs", item); !knobs.value.IsNull())
            for (const Entry& knob : entries_of(knobs.value, "'knobs'"))
                plan.knobs[knob.key.Scalar()] = integer_of(knob);
        return plan;
    }
};

void write_plan(YAML::Emitter& out, const TuningEntry& plan) {
    out << YAML::BeginMap << "kernel" << plan.kernel << "module" << plan.module;
    if (!plan.defines.empty()) out << "defines" << YAML::Flow << plan.defines;
    out << "fingerprint" << YAML::DoubleQuoted << plan.fingerprint << "target" << plan.target << "device" << plan.device
        << "knobs" << YAML::Flow << plan.knobs;
    if (!plan.note.empty()) out << "note" << plan.note;
    out << YAML::EndMap;
}

} // namespace

std::vector<TuningEntry> parse_tuning(const SourceFile& file) { return TuningReader(file).read(); }

std::string tuning_text(std::vector<TuningEntry> entries) {
    std::ranges::stable_sort(entries, {}, [](const TuningEntry& plan) {
        return std::tie(plan.module, plan.kernel, plan.defines, plan.target, plan.device);
    });
    YAML::Emitter out;
    out << YAML::BeginMap << "version" << 1 << "plans" << YAML::BeginSeq;
    for (const TuningEntry& plan : entries) write_plan(out, plan);
    out << YAML::EndSeq << YAML::EndMap;
    return fmt::format("# Written by kgenc tune, which keeps no other comment.\n{}\n", out.c_str());
}

} // namespace kgenc
