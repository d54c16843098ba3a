#pragma once
// Reads YAML as people type it, with errors that point into the file.
#include "parser/diagnostic.hpp"

#include <yaml-cpp/yaml.h>

namespace kgenc {

class YamlReader {
public:
    struct Entry {
        YAML::Node key, value;
    };
    using Entries = std::vector<Entry>;

    /// `what` names the file in messages, as in "a manifest". Everything here throws a Diagnostic of that kind.
    YamlReader(const SourceFile& file, DiagnosticKind kind, std::string_view what);

    /// The entries of the file's one document, whose `version` must be 1 or absent.
    Entries top_entries() const;
    /// With what `<<` merges in.
    Entries entries_of(const YAML::Node& map, std::string_view what) const;
    /// Null if there is none.
    static const Entry* find_entry(const Entries& entries, std::string_view key);
    /// A lone value is a list of one.
    static std::vector<YAML::Node> items_of(const YAML::Node& node);
    std::string text_of(const Entry& entry) const;
    int64_t integer_of(const Entry& entry) const;

    Location location_of(const YAML::Node& node) const;
    [[noreturn]] void fail(const YAML::Node& node, std::string message, std::vector<Note> notes = {}) const;
    [[noreturn]] void refuse_key(const Entry& entry, const std::vector<std::string>& keys) const;

    const SourceFile& file;
    YAML::Node root;

private:
    Location location_of(const YAML::Mark& mark, size_t length) const;
    void check_size(const YAML::Node& node, int depth, size_t& nodes) const;

    DiagnosticKind kind;
    std::string_view file_kind;
};

} // namespace kgenc
