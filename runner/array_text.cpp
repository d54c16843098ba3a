#include "runner/array_text.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <charconv>
#include <cmath>

namespace kgenc {
namespace {

using ir::Type;

struct Number {
    ir::Scalar value;
    Type type;
};

/// Integers are read apart from reals, because a double cannot hold all 64 bits.
std::optional<Number> read_integer(std::string_view text) {
    if (text == "true" || text == "True") return Number{{1}, Type::U64};
    if (text == "false" || text == "False") return Number{{0}, Type::U64};
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    if (hex) text.remove_prefix(2);
    uint64_t magnitude = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), magnitude, hex ? 16 : 10);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    if (!negative) return Number{{magnitude}, Type::U64};
    if (magnitude == 0) return std::nullopt; // -0 is a real
    return magnitude <= uint64_t{1} << 63 ? std::optional(Number{{0 - magnitude}, Type::I64}) : std::nullopt;
}

/// Null for a value that the type cannot hold.
std::optional<ir::Scalar> read_real(const std::string& text, Type type) {
    char* end = nullptr;
    errno = 0;
    // Going through a double would round an f32 twice.
    const double value = type == Type::F32 ? std::strtof(text.c_str(), &end) : std::strtod(text.c_str(), &end);
    if (text.empty() || *end != '\0') throw UserError(fmt::format("'{}' is not a number", text));
    if (errno == ERANGE && (std::isinf(value) || !ir::is_float(type))) return std::nullopt;
    // From 2^53 on, the digits that were written may not be those of the double.
    if (!ir::is_float(type) && std::abs(value) >= 0x1p53 && std::strtold(text.c_str(), nullptr) != value)
        return std::nullopt;
    return convert_exactly(ir::from_double(value, Type::F64), Type::F64, type);
}

class ListReader {
public:
    ListReader(std::string_view text, Type type) : rest(text), type(type) {}

    Array read() {
        const Shape shape = read_item(0);
        if (skip_spaces(); !rest.empty()) fail("the end");
        Array array = Array::zeros(type, shape);
        for (size_t k = 0; k < values.size(); k++) array.set(static_cast<int64_t>(k), values[k]);
        return array;
    }

private:
    static constexpr int deepest = 64;

    Shape read_item(int depth) {
        if (depth > deepest) throw UserError(fmt::format("lists are nested more than {} deep", deepest));
        if (take('[')) return read_list(']', depth);
        if (take('{')) return read_list('}', depth);
        const std::string_view word = rest.substr(0, rest.find_first_of(",[]{} \t\r\n"));
        if (word.empty()) fail("a number or a list");
        values.push_back(parse_scalar(word, type));
        rest.remove_prefix(word.size());
        return {};
    }

    Shape read_list(char close, int depth) {
        Shape inner;
        int64_t length = 0;
        for (; !take(close); length++) {
            const Shape item = read_item(depth + 1);
            if (length > 0 && item != inner)
                throw UserError(
                    fmt::format("the items of a list differ in shape: {} and {}", to_text(inner), to_text(item)));
            inner = item;
            if (!take(',') && !rest.starts_with(close)) fail(fmt::format("',' or '{}'", close));
        }
        inner.insert(inner.begin(), length);
        return inner;
    }

    void skip_spaces() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

    bool take(char symbol) {
        skip_spaces();
        if (!rest.starts_with(symbol)) return false;
        rest.remove_prefix(1);
        return true;
    }

    [[noreturn]] void fail(std::string_view expected) const {
        if (rest.empty()) throw UserError(fmt::format("expected {} at the end", expected));
        throw UserError(fmt::format("expected {} before '{}'", expected, rest.substr(0, 20)));
    }

    std::string_view rest;
    Type type;
    std::vector<ir::Scalar> values;
};

void append_item(std::string& text, const Array& array, size_t axis, int64_t& next) {
    if (axis == array.shape.size()) {
        text += ir::to_text(array.get(next++), array.type);
        return;
    }
    text += '[';
    for (int64_t k = 0; k < array.shape[axis]; k++) {
        if (k > 0) text += ", ";
        append_item(text, array, axis + 1, next);
    }
    text += ']';
}

} // namespace

ir::Scalar parse_scalar(std::string_view text, Type type) {
    std::optional<ir::Scalar> value;
    if (const auto whole = read_integer(text))
        value = convert_exactly(whole->value, whole->type, type);
    else
        value = read_real(std::string(text), type);
    if (!value && ir::is_float(type)) value = read_real(std::string(text), type);
    if (!value) throw UserError(fmt::format("{} does not fit in {}", text, ir::name_of(type)));
    return *value;
}

Array parse_array(std::string_view text, Type type) { return ListReader(text, type).read(); }

std::string to_text(const Array& array) {
    if (array.size() == 0) return "[]";
    std::string text;
    int64_t next = 0;
    append_item(text, array, 0, next);
    return text;
}

} // namespace kgenc
