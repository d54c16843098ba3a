#include "runner/array.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/parallel.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <sys/mman.h>

namespace kgenc {
namespace {

/// Filling gigabytes is mostly page faults, and huge pages need 512 times fewer.
void prefer_huge_pages(void* memory, size_t bytes) {
    constexpr size_t huge_page = size_t{2} << 20;
    if (std::align(huge_page, huge_page, memory, bytes) != nullptr) madvise(memory, bytes, MADV_HUGEPAGE);
}

bool is_negative(ir::Scalar value, ir::Type type) { return ir::is_signed(type) && value.integer() < 0; }

/// Whether a float and an integer or bool are the same number. The round trip alone would miss saturation.
bool same_number(double real, ir::Scalar whole, ir::Type type) {
    const ir::Type wide = ir::is_signed(type) ? ir::Type::I64 : ir::Type::U64;
    const double past_range = ir::is_signed(type) ? 0x1p63 : 0x1p64;
    return real < past_range && ir::to_double(whole, wide) == real && ir::from_double(real, wide) == whole;
}

} // namespace

int64_t element_count(const Shape& shape) {
    if (std::ranges::find(shape, 0) != shape.end()) return 0;
    int64_t count = 1;
    for (const int64_t length : shape)
        if (__builtin_mul_overflow(count, length, &count) || count > ir::largest_size)
            throw UserError(fmt::format("an array of shape {} is too large", to_text(shape)));
    return count;
}

std::string to_text(const Shape& shape) {
    return "(" + join(shape, ", ", [](int64_t length) { return std::to_string(length); }) + ")";
}

Shape indices_of(int64_t element, const Shape& shape) {
    Shape indices(shape.size());
    for (size_t k = shape.size(); k-- > 0; element /= shape[k]) indices[k] = element % shape[k];
    return indices;
}

Array Array::zeros(ir::Type type, Shape shape) {
    Array array{type, std::move(shape)};
    const auto bytes = static_cast<size_t>(array.bytes());
    // An empty array has an address too: that is what tells one buffer from another.
    void* memory = std::calloc(std::max<size_t>(bytes, 1), 1);
    if (memory == nullptr)
        throw UserError(fmt::format("there is not enough memory for an array of {} with shape {}", ir::name_of(type),
                                    to_text(array.shape)));
    prefer_huge_pages(memory, bytes);
    array.memory = {static_cast<std::byte*>(memory), std::free};
    return array;
}

Array Array::clone() const {
    Array copy = zeros(type, shape);
    in_parallel(bytes(), [&](int64_t begin, int64_t end) {
        std::memcpy(copy.memory.get() + begin, memory.get() + begin, end - begin);
    });
    return copy;
}

ir::Scalar Array::get(int64_t element) const { return ir::read_scalar(at(element), type); }
void Array::set(int64_t element, ir::Scalar value) const { ir::write_scalar(at(element), value, type); }

std::vector<ir::Scalar> Array::scalars() const {
    std::vector<ir::Scalar> values(size());
    for (size_t element = 0; element < values.size(); element++) values[element] = get(static_cast<int64_t>(element));
    return values;
}

std::optional<ir::Scalar> convert_exactly(ir::Scalar value, ir::Type from, ir::Type to) {
    const ir::Scalar result = ir::convert(value, from, to);
    bool kept = false;
    if (ir::is_float(from) && ir::is_float(to))
        kept = !std::isinf(ir::to_double(result, to)) || std::isinf(ir::to_double(value, from));
    else if (ir::is_float(from))
        kept = same_number(ir::to_double(value, from), result, to);
    else if (ir::is_float(to))
        kept = same_number(ir::to_double(result, to), value, from);
    else
        kept = result == value && is_negative(result, to) == is_negative(value, from);
    return kept ? std::optional(result) : std::nullopt;
}

Array convert_exactly(const Array& array, ir::Type to) {
    if (array.type == to) return array;
    Array converted = Array::zeros(to, array.shape);
    int64_t first_changed = array.size();
    std::mutex guard;
    in_parallel(array.size(), [&](int64_t begin, int64_t end) {
        for (int64_t element = begin; element < end; element++) {
            const auto value = convert_exactly(array.get(element), array.type, to);
            if (!value) {
                const std::lock_guard lock(guard);
                first_changed = std::min(first_changed, element);
                return;
            }
            converted.set(element, *value);
        }
    });
    if (first_changed == array.size()) return converted;
    throw UserError(fmt::format("converting {} to {} would change the value {}{}", ir::name_of(array.type),
                                ir::name_of(to), ir::to_text(array.get(first_changed), array.type),
                                array.shape.empty() ? "" : " at " + to_text(indices_of(first_changed, array.shape))));
}

} // namespace kgenc
