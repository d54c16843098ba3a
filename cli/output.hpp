#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace kgenc {

struct OutputFile {
    std::string path;
    std::string text;
    bool touch = false; ///< written even if its text is the same
};

/// Replaces, in order, each file whose text differs, making folders as needed. All the text is on disk before the first
/// file is replaced, so an error or an interrupt leaves the old files. Runs whose first files share a folder take
/// turns.
void replace_files(const std::vector<OutputFile>& files);

/// Likewise for text that is made from the old file, which no other run changes meanwhile.
void update_file(const std::string& path, const std::function<std::string()>& new_text);

/// Absolute, and without links, so that two names of one file are equal. A pipe keeps the name that it was given.
std::string real_path(const std::string& path);

/// The bytes of a file, or nothing if there is no such file.
std::optional<std::string> existing_text(const std::string& path);

/// A rule for Make or Ninja, with an empty rule for each prerequisite so that deleting one does not stop the build.
std::string depfile_text(const std::vector<std::string>& targets, const std::vector<std::string>& prerequisites);

} // namespace kgenc
