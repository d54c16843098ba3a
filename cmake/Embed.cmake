# Writes OUTPUT, a C++ file that holds the text of each of PATHS under the matching one of NAMES.
set(entries "")
foreach(name path IN ZIP_LISTS NAMES PATHS)
    file(READ "${path}" text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"parser/embedded.hpp\"
using namespace std::string_view_literals;
static constexpr kgenc::EmbeddedFile files[] = {
${entries}};
std::span<const kgenc::EmbeddedFile> kgenc::embedded_files() { return files; }
")
