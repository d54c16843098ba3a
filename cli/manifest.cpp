#include "cli/manifest.hpp"

#include "cli/yaml_reader.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

namespace kgenc {
namespace {

constexpr DiagnosticKind bad_manifest{"bad-manifest"};

constexpr size_t most_jobs = 4096;

using Strings = std::vector<std::string>;

/// "fast_math" for "--fast-math".
std::string key_of(const Option& option) {
    const std::string name = option.names.substr(option.names.find("--") + 2);
    return replace_all(name.substr(0, name.find(',')), "-", "_");
}

void define(Job& job, const std::string& definition) {
    std::erase_if(job.common.definitions,
                  [&](const std::string& other) { return defined_name(other) == defined_name(definition); });
    job.common.definitions.push_back(definition);
}

/// Copies what `from` sets.
void override_options(Job& job, Job from) {
    const std::vector<Option> targets = options_of(job), sources = options_of(from);
    for (size_t i = 0; i < sources.size(); ++i)
        std::visit(
            [&]<class Value>(Value* value) {
                if (*value != Value()) *std::get<Value*>(targets[i].value) = *value;
            },
            sources[i].value);
    for (const std::string& definition : from.common.definitions) define(job, definition);
    Strings& folders = job.common.include_folders;
    folders.insert(folders.begin(), from.common.include_folders.begin(), from.common.include_folders.end());
    job.common.warnings_are_errors = from.common.warnings_are_errors;
}

/// A value as part of an identifier: "1.4" gives "1_4", and "-2" gives "m2".
std::string name_part(const std::string& value) {
    const std::string part = module_name_for("x" + replace_all(value, "-", "m")).substr(1);
    return part.starts_with('_') ? part.substr(1) : part;
}

class ManifestReader : YamlReader {
public:
    ManifestReader(const SourceFile& file, const Job& command_line, bool needs_targets)
        : YamlReader(file, bad_manifest, "a manifest"), command_line(command_line), needs_targets(needs_targets) {}

    std::vector<Job> read() {
        Job defaults;
        const Entries entries = top_entries();
        for (const Entry& entry : entries) apply(entry, defaults, {"version", "modules"});
        const Entry* modules = find_entry(entries, "modules");
        if (modules == nullptr || !modules->value.IsSequence() || modules->value.size() == 0)
            fail(modules != nullptr ? modules->key : root, "a manifest needs a list of 'modules'");
        for (const YAML::Node& module : modules->value) read_module(module, defaults);
        return std::move(jobs);
    }

private:
    std::string path_of(const std::string& text) const {
        return (std::filesystem::path(file.path).parent_path() / text).string();
    }

    /// A param's value in the language's syntax: a list becomes an array.
    std::string expression_of(const Entry& entry) const {
        if (entry.value.IsMap()) fail(entry.value, "write an array as [1, 2, 3]");
        if (!entry.value.IsSequence()) return text_of(entry);
        const auto element = [&](const YAML::Node& item) { return expression_of({entry.key, item}); };
        return "{" + join(items_of(entry.value), ", ", element) + "}";
    }

    std::string word_of(const Entry& entry, const Option& option, const std::string& text) const {
        if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0)
            fail(entry.value, fmt::format("'{}' is not one of {}{}", text, join(option.choices),
                                          did_you_mean(text, option.choices)));
        return option.value_name == "FILE" ? path_of(text) : text;
    }

    void set(const Entry& entry, const Option&, bool& flag) const {
        if (!YAML::convert<bool>::decode(entry.value, flag))
            fail(entry.key, fmt::format("'{}' must be true or false", entry.key.Scalar()));
    }
    void set(const Entry& entry, const Option&, int64_t& number) const { number = integer_of(entry); }
    void set(const Entry& entry, const Option& option, std::string& text) const {
        text = word_of(entry, option, text_of(entry));
    }
    void set(const Entry& entry, const Option& option, Strings& list) const {
        list.clear();
        for (const YAML::Node& item : items_of(entry.value)) {
            const std::string lines = replace_all(replace_all(text_of({entry.key, item}), ", ", ","), ",", "\n");
            for (const std::string_view word : split_lines(lines))
                list.push_back(word_of({entry.key, item}, option, std::string(word)));
        }
    }

    /// Applies a key that the top level and a module share. The caller reads its own `keys`.
    void apply(const Entry& entry, Job& job, Strings keys) const {
        const std::string key = replace_all(entry.key.Scalar(), "-", "_");
        if (std::ranges::count(keys, key) > 0) return;
        if (key == "defines") {
            if (entry.value.IsNull()) return;
            for (const Entry& item : entries_of(entry.value, "'defines'"))
                define(job, item.key.Scalar() + "=" + expression_of(item));
            return;
        }
        if (key == "include") {
            for (const YAML::Node& item : items_of(entry.value))
                job.common.include_folders.push_back(path_of(text_of({entry.key, item})));
            return;
        }
        keys.insert(keys.end(), {"defines", "include"});
        for (const Option& option : options_of(job)) {
            keys.push_back(key_of(option));
            if (keys.back() == key) return std::visit([&](auto* value) { set(entry, option, *value); }, option.value);
        }
        refuse_key(entry, keys);
    }

    void read_module(const YAML::Node& module, Job job) {
        const Entries entries = module.IsScalar() ? Entries() : entries_of(module, "a module");
        for (const Entry& entry : entries) apply(entry, job, {"source", "product"});
        const Entry* source = find_entry(entries, "source");
        if (source == nullptr && !module.IsScalar()) fail(module, "this module has no 'source'");
        const YAML::Node source_node = source != nullptr ? source->value : module;
        job.source = path_of(source != nullptr ? text_of(*source) : module.Scalar());
        if (std::error_code ignored; !std::filesystem::exists(job.source, ignored))
            fail(source_node, fmt::format("there is no file '{}'", job.source));

        const Entry* product = find_entry(entries, "product");
        const Entries factors = product != nullptr ? entries_of(product->value, "'product'") : Entries();
        if (job.generate.name.empty()) {
            job.generate.name = default_module_name(job.source);
            for (const Entry& factor : factors) job.generate.name += "_{" + factor.key.Scalar() + "}";
        }
        check_product(factors);
        const Entry* name = find_entry(entries, "name");
        expand(job, factors, name != nullptr ? name->value : source_node);
    }

    void check_product(const Entries& factors) const {
        size_t count = 1;
        for (const Entry& factor : factors) {
            const std::string& key = factor.key.Scalar();
            count *= items_of(factor.value).size();
            if (count == 0) fail(factor.key, fmt::format("'{}' has no values", key));
            if (jobs.size() + count > most_jobs || factors.size() > most_jobs)
                fail(factor.key, fmt::format("a manifest may generate {} modules", most_jobs));
            for (const std::string& definition : command_line.common.definitions)
                if (defined_name(definition) == key)
                    fail(factor.key, fmt::format("-D {} cannot set a param that a product varies", definition));
        }
    }

    /// Adds a job for each combination of the factors' values.
    void expand(const Job& job, std::span<const Entry> factors, const YAML::Node& place) {
        if (factors.empty()) return add(job, place);
        const Entry& factor = factors.front();
        for (const YAML::Node& value : items_of(factor.value)) {
            Job variant = job;
            define(variant, factor.key.Scalar() + "=" + expression_of({factor.key, value}));
            expand(variant, factors.subspan(1), place);
        }
    }

    void add(Job job, const YAML::Node& place) {
        override_options(job, command_line);
        std::string& name = job.generate.name;
        for (const std::string& definition : job.common.definitions) {
            const std::string_view param = defined_name(definition);
            name = replace_all(name, fmt::format("{{{}}}", param), name_part(definition.substr(param.size() + 1)));
        }
        if (name.find('{') != std::string::npos)
            fail(place, fmt::format("the name '{}' has a {{param}} that 'defines' and 'product' do not set", name));
        if (const std::string fault = module_name_fault(name); !fault.empty()) fail(place, fault);
        if (job.targets.empty() && needs_targets) fail(place, "this module has no 'targets', and -t gives none");
        for (const std::string& output : file_names_of(job))
            if (const auto [first, is_new] = writers.emplace(output, location_of(place)); !is_new)
                fail(place,
                     fmt::format("'{}' would be written twice; give each module and variant its own name", output),
                     {{first->second, "first for this module"}});
        jobs.push_back(std::move(job));
    }

    const Job& command_line;
    bool needs_targets;
    std::vector<Job> jobs;
    std::map<std::string, Location> writers;
};

} // namespace

bool is_manifest(std::string_view path) { return path.ends_with(".yaml") || path.ends_with(".yml"); }

std::vector<Job> parse_manifest(const SourceFile& file, const Job& command_line, bool needs_targets) {
    return ManifestReader(file, command_line, needs_targets).read();
}

std::vector<Job> jobs_of(const std::vector<std::string>& inputs, const Job& command_line, bool needs_targets) {
    std::vector<Job> jobs;
    for (const std::string& input : inputs) {
        if (is_manifest(input)) {
            std::ranges::move(parse_manifest(load_kept(input), command_line, needs_targets), std::back_inserter(jobs));
            continue;
        }
        Job& job = jobs.emplace_back(command_line);
        job.source = input;
        if (job.generate.name.empty()) job.generate.name = default_module_name(input);
    }
    share_out_definitions(jobs);
    return jobs;
}

} // namespace kgenc
