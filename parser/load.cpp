#include "parser/load.hpp"

#include "parser/build_tree.hpp"
#include "parser/embedded.hpp"
#include "parser/limits.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

namespace kgenc {
namespace {

namespace fs = std::filesystem;
using syntax::ParseNode;

constexpr DiagnosticKind bad_import{"bad-import"};

/// Stops soon after `most` bytes, since the path may name something endless.
std::string read_start_of(const std::string& path, size_t most) {
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
    std::string text;
    std::array<char, 65536> block{};
    while (file && text.size() <= most) {
        const size_t count = std::fread(block.data(), 1, block.size(), file.get());
        text.append(block.data(), count);
        if (count < block.size()) break;
    }
    if (!file || std::ferror(file.get()) != 0)
        throw UserError(fmt::format("cannot read '{}': {}", path, std::strerror(errno)));
    return text;
}

/// The text with no byte order mark, and with LF for every line end.
std::string clean_text(const std::string& path, std::string_view text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        throw UserError(fmt::format("'{}' is UTF-16; save it as UTF-8", path));
    if (text.find('\0') != std::string::npos)
        throw UserError(fmt::format("'{}' is a binary file, not UTF-8 text", path));
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    std::string clean;
    for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r')) {
        clean.append(text.substr(0, at)).push_back('\n');
        text.remove_prefix(at + (text.substr(at).starts_with("\r\n") ? 2 : 1));
    }
    return clean.append(text);
}

/// The same for every path to one file.
std::string identity_of(const fs::path& path) {
    std::error_code error;
    const fs::path canonical = fs::weakly_canonical(path, error);
    return error ? path.string() : canonical.string();
}

/// `<name>` for stdlib/name.kg, and nothing for any other embedded file.
std::string standard_name(const EmbeddedFile& file) {
    constexpr std::string_view folder = "stdlib/";
    if (!file.name.starts_with(folder)) return "";
    return fmt::format("<{}>", fs::path(file.name.substr(folder.size())).replace_extension().string());
}

class Loader {
public:
    Loader(const ModuleSource& source, SourceFiles& files, Diagnostics& diagnostics)
        : source(source), files(files), diagnostics(diagnostics) {}

    syntax::Module load() {
        loaded.insert(identity_of(source.path));
        add_declarations(source.text ? add_file(source.path, *source.text, false) : read(source.path), 0);
        for (const std::string& definition : source.definitions) add_definition(definition);
        return std::move(module);
    }

private:
    const SourceFile& add_file(const std::string& path, std::string_view text, bool on_disk) {
        if (text.size() > bytes_left)
            throw UserError(fmt::format("'{}' is too large: a module and its imports may take {} MiB", path,
                                        syntax::max_source_bytes >> 20U));
        bytes_left -= text.size();
        files.push_back(std::make_shared<const SourceFile>(SourceFile{path, clean_text(path, text), on_disk}));
        return *files.back();
    }

    const SourceFile& read(const std::string& path) { return add_file(path, read_start_of(path, bytes_left), true); }

    void add_declarations(const SourceFile& file, int depth) {
        for (const ParseNode& declaration : syntax::parse_declarations(file, diagnostics)) {
            try {
                if (declaration.tag == syntax::Tag::Import)
                    import({&file, declaration.children[0].begin, declaration.children[0].end}, depth + 1);
                else
                    syntax::add_declaration(module, file, declaration);
            } catch (Diagnostic& diagnostic) {
                diagnostics.report(std::move(diagnostic));
            }
        }
    }

    void add_definition(const std::string& definition) {
        const SourceFile& file = add_file("-D " + definition.substr(0, definition.find('=')), definition, false);
        const std::vector<ParseNode> parts = syntax::parse_definition(file, diagnostics);
        try {
            if (!parts.empty()) syntax::add_definition(module, file, parts[0], parts[1]);
        } catch (Diagnostic& diagnostic) {
            diagnostics.report(std::move(diagnostic));
        }
    }

    void import(const Location& written, int depth) {
        const std::string text = written.text();
        try {
            if (depth > syntax::max_import_depth)
                throw UserError(fmt::format("imports nest more than {} deep", syntax::max_import_depth));
            if (text.starts_with('<')) {
                if (!loaded.contains(text)) add_declarations(standard_module(text), depth);
                return;
            }
            const fs::path path = find(text.substr(1, text.size() - 2), *written.file);
            if (loaded.insert(identity_of(path)).second) add_declarations(read(path.string()), depth);
        } catch (const UserError& error) {
            diagnostics.error(bad_import, written, error.what());
        }
    }

    const SourceFile& standard_module(const std::string& name) {
        std::vector<std::string> known;
        for (const EmbeddedFile& file : embedded_files()) {
            const std::string candidate = standard_name(file);
            if (candidate == name) {
                loaded.insert(name);
                return add_file(name, file.text, false);
            }
            const bool part_of_another = candidate.find('/') != std::string::npos;
            if (!candidate.empty() && !part_of_another) known.push_back(candidate);
        }
        throw UserError(fmt::format("there is no standard module {}, only {}; a file's name goes in double quotes",
                                    name, join(known)));
    }

    fs::path find(const std::string& name, const SourceFile& importer) const {
        std::vector<fs::path> folders{fs::path(importer.path).parent_path()};
        folders.insert(folders.end(), source.include_folders.begin(), source.include_folders.end());
        for (const fs::path& folder : folders) {
            std::error_code unreadable;
            if (fs::is_regular_file(folder / name, unreadable)) return folder / name;
        }
        const std::string searched =
            source.include_folders.empty() ? "; -I adds folders to search" : " or in " + join(source.include_folders);
        throw UserError(fmt::format("cannot find '{}' beside this file{}", name, searched));
    }

    const ModuleSource& source;
    SourceFiles& files;
    Diagnostics& diagnostics;
    syntax::Module module;
    std::set<std::string> loaded;
    size_t bytes_left = syntax::max_source_bytes;
};

} // namespace

syntax::Module load_module(const ModuleSource& source, SourceFiles& files, Diagnostics& diagnostics) {
    return Loader(source, files, diagnostics).load();
}

SourceFile read_source_file(const std::string& path) {
    const std::string text = read_start_of(path, syntax::max_source_bytes);
    if (text.size() > syntax::max_source_bytes)
        throw UserError(fmt::format("'{}' is larger than {} MiB", path, syntax::max_source_bytes >> 20U));
    return {path, clean_text(path, text), true};
}

} // namespace kgenc
