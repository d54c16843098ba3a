#include "runner/npy.hpp"

#include "codegen/ir/expr.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/geometry.hpp"
#include "runner/parallel.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <sys/stat.h>

namespace kgenc {
namespace {

using ir::Type;

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t longest_header = size_t{1} << 16;

struct NumpyType {
    std::string_view code;
    Type type;
};
constexpr NumpyType numpy_types[] = {
    {"b1", Type::Bool}, {"i1", Type::I8},  {"i2", Type::I16}, {"i4", Type::I32},  {"i8", Type::I64},
    {"u1", Type::U8},   {"u2", Type::U16}, {"u4", Type::U32}, {"u8", Type::U64},  {"f2", Type::F16},
    {"f4", Type::F32},  {"f8", Type::F64}, {"c8", Type::F32}, {"c16", Type::F64},
};

struct Header {
    Type type = Type::Void;
    bool big_endian = false, complex = false, fortran_order = false;
    Shape shape;
};

[[noreturn]] void bad_header(std::string_view key) {
    throw UserError(fmt::format("its .npy header has no valid '{}'", key));
}

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// The header is a Python dictionary. This gives its text from a key's value on.
std::string_view entry_of(std::string_view header, std::string_view key) {
    const size_t at = header.find(fmt::format("'{}'", key));
    if (at == std::string_view::npos) bad_header(key);
    const std::string_view rest = trim(header.substr(at + key.size() + 2));
    if (!rest.starts_with(':')) bad_header(key);
    return trim(rest.substr(1));
}

void parse_type(std::string_view text, Header& header) {
    if (text.starts_with('[')) throw UserError("it holds records; save one field as a plain array of numbers");
    const size_t close = text.find('\'', 1);
    if (!text.starts_with('\'') || close == std::string_view::npos) bad_header("descr");
    const std::string_view written = text.substr(1, close - 1);
    const std::string_view code = written.substr(written.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(numpy_types, code, &NumpyType::code);
    if (found == std::end(numpy_types))
        throw UserError(fmt::format("its type '{}' is not supported; use bool, integers, float16 to float64, "
                                    "complex64 or complex128",
                                    written.substr(0, 20)));
    header.type = found->type;
    header.big_endian = written.starts_with('>');
    header.complex = code.starts_with('c');
}

Shape parse_shape(std::string_view text) {
    const size_t close = text.find(')');
    if (!text.starts_with('(') || close == std::string_view::npos) bad_header("shape");
    Shape shape;
    for (text = trim(text.substr(1, close - 1)); !text.empty();) {
        const std::string_view word = trim(text.substr(0, text.find(',')));
        int64_t length = 0;
        const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), length);
        if (error != std::errc() || end != word.data() + word.size() || length < 0 || length > ir::largest_size)
            bad_header("shape");
        shape.push_back(length);
        text = trim(text.substr(std::min(text.find(','), text.size() - 1) + 1));
    }
    return shape;
}

Header parse_header(const std::string& written) {
    const std::string text = replace_all(written, "\"", "'");
    Header header;
    parse_type(entry_of(text, "descr"), header);
    const std::string_view order = entry_of(text, "fortran_order");
    header.fortran_order = order.starts_with("True");
    if (!header.fortran_order && !order.starts_with("False")) bad_header("fortran_order");
    header.shape = parse_shape(entry_of(text, "shape"));
    return header;
}

/// Gives how many bytes there were.
size_t read_bytes(std::FILE* file, void* to, size_t count) {
    const size_t got = std::fread(to, 1, count, file);
    if (std::ferror(file) != 0) throw UserError(std::strerror(errno));
    return got;
}

Header read_header(std::FILE* file) {
    std::string start(magic.size() + 2, '\0');
    if (read_bytes(file, start.data(), start.size()) < start.size() || !start.starts_with(magic))
        throw UserError(start.starts_with("PK") ? "it is a .npz archive; save each array with numpy.save"
                                                : "it is not a .npy file");
    const int version = static_cast<unsigned char>(start[magic.size()]);
    if (version < 1 || version > 3) throw UserError(fmt::format("version {} of .npy is not supported", version));
    uint32_t length = 0;
    const size_t length_bytes = version == 1 ? 2 : 4;
    const bool has_length = read_bytes(file, &length, length_bytes) == length_bytes;
    if (length > longest_header) throw UserError(fmt::format("its .npy header of {} bytes is too long", length));
    std::string text(length, '\0');
    if (!has_length || read_bytes(file, text.data(), length) < length)
        throw UserError("it is truncated within its header");
    return parse_header(text);
}

void require_bytes(int64_t needed, int64_t present) {
    if (present < needed)
        throw UserError(
            fmt::format("it is truncated: its shape needs {} bytes of data, but it has {}", needed, present));
}

void swap_bytes(const Array& array) {
    const int width = ir::bytes_of(array.type);
    in_parallel(array.size(), [&](int64_t begin, int64_t end) {
        for (std::byte *at = array.at(begin), *stop = array.at(end); at < stop; at += width)
            std::reverse(at, at + width);
    });
}

Array to_c_order(const Array& stored, bool complex) {
    Shape fastest_first = stored.shape;
    // The two parts of a complex number are neighbours in either order.
    if (complex) std::ranges::rotate(fastest_first, fastest_first.end() - 1);
    Geometry geometry = fortran_geometry(fastest_first);
    if (complex) std::ranges::rotate(geometry.axes, geometry.axes.begin() + 1);
    geometry.shape = stored.shape;
    return unpack(stored, geometry);
}

} // namespace

Array read_npy(std::FILE* file) {
    Header header = read_header(file);
    if (header.complex) header.shape.push_back(2);
    const int64_t bytes = element_count(header.shape) * ir::bytes_of(header.type);
    struct stat status {};
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
        require_bytes(bytes, status.st_size - std::ftell(file));
    Array array = Array::zeros(header.type, header.shape);
    require_bytes(bytes, static_cast<int64_t>(read_bytes(file, array.memory.get(), bytes)));
    if (header.big_endian) swap_bytes(array);
    return header.fortran_order ? to_c_order(array, header.complex) : array;
}

Array read_npy(const std::string& path) {
    try {
        const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
        if (!file) throw UserError(std::strerror(errno));
        return read_npy(file.get());
    } catch (const UserError& error) {
        throw UserError(fmt::format("cannot read '{}': {}", path, error.what()));
    }
}

std::string npy_bytes(const Array& array) {
    if (array.type == Type::BF16) return npy_bytes(convert_exactly(array, Type::F32));
    const std::string shape = replace_all(to_text(array.shape), ")", array.shape.size() == 1 ? ",)" : ")");
    std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                     ir::bytes_of(array.type) == 1 ? '|' : '<',
                                     std::ranges::find(numpy_types, array.type, &NumpyType::type)->code, shape);
    // Spaces and a newline end the header on a multiple of 64 bytes.
    header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ') += '\n';
    std::string bytes(magic);
    bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
    bytes.append(header).append(reinterpret_cast<const char*>(array.memory.get()), array.bytes());
    return bytes;
}

} // namespace kgenc
