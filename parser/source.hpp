#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace kgenc {

struct SourceFile {
    std::string path; ///< as the user would name it: "kernels/flux.kg", "<special>" or "-D ndims"
    std::string text; ///< without a byte order mark
    bool on_disk = false;
};

/// Owns the files that locations point into.
using SourceFiles = std::vector<std::shared_ptr<const SourceFile>>;

/// A range of bytes in a file. The default value is nowhere.
struct Location {
    const SourceFile* file = nullptr;
    uint32_t begin = 0;
    uint32_t end = 0;

    int line() const;
    int column() const;
    std::string text() const;
    /// "flux.kg:12", with no folder, so that generated text is the same on every machine.
    std::string file_and_line() const;
    bool operator==(const Location&) const = default;
};

} // namespace kgenc
