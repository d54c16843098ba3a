#pragma once
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kgenc {

/// A text file built into kgenc, named by its path in the project, such as "stdlib/special.kg".
struct EmbeddedFile {
    std::string_view name;
    std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

/// The text of a file that is known to be there.
inline std::string_view embedded_text(std::string_view name) {
    for (const EmbeddedFile& file : embedded_files())
        if (file.name == name) return file.text;
    throw std::logic_error("no embedded file " + std::string(name));
}

} // namespace kgenc
