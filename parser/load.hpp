#pragma once
#include "parser/diagnostic.hpp"

#include <optional>
#include <string>
#include <vector>

namespace kgenc {
namespace syntax {
struct Module;
}

/// Where a module's text comes from.
struct ModuleSource {
    std::string path;
    std::optional<std::string> text;          ///< stands in for the file's contents
    std::vector<std::string> include_folders; ///< -I
    std::vector<std::string> definitions;     ///< -D, each as `name=value`
};

/// Parses a file, its imports and the definitions, adding each text to `files`. The tree is whole only if no error was
/// reported. Throws UserError when the first file cannot be read.
syntax::Module load_module(const ModuleSource& source, SourceFiles& files, Diagnostics& diagnostics);

/// Reads any other text file by the rules for a source. Throws UserError.
SourceFile read_source_file(const std::string& path);

} // namespace kgenc
