#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace kgenc {

/// The offset at which each line begins.
std::vector<uint32_t> find_line_starts(const std::string& text);

struct SourceFile {
    std::string path; ///< as the user would name it: "kernels/flux.kg", "<special>" or "-D ndims"
    std::string text; ///< without a byte order mark, and with LF for every line end
    bool on_disk = false;
    std::vector<uint32_t> line_starts = find_line_starts(text);
};

/// Owns the files that locations point into.
using SourceFiles = std::vector<std::shared_ptr<const SourceFile>>;

/// A range of bytes in a file. The default value is nowhere.
struct Location {
    const SourceFile* file = nullptr;
    uint32_t begin = 0;
    uint32_t end = 0;

    int line() const;
    int column() const; ///< counts characters, not bytes
    std::string text() const;
    /// "flux.kg:12", with no folder, so that generated text is the same on every machine.
    std::string file_and_line() const;
    bool operator==(const Location&) const = default;
};

/// Whether a byte of UTF-8 is the first of its character.
inline bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; }

} // namespace kgenc
