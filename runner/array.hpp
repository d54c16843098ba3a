#pragma once
#include "codegen/ir/type.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace kgenc {

using Shape = std::vector<int64_t>;

/// Throws UserError past `ir::largest_size`.
int64_t element_count(const Shape& shape);
/// "(3, 4)"
std::string to_text(const Shape& shape);
/// The indices of an element that is counted in C order.
Shape indices_of(int64_t element, const Shape& shape);

/// Elements in C order. A copy shares the memory; a default one has none.
struct Array {
    ir::Type type = ir::Type::Void;
    Shape shape;
    std::shared_ptr<std::byte> memory;

    /// Throws UserError if there is not enough memory. Pages cost nothing until they are touched.
    static Array zeros(ir::Type type, Shape shape);
    Array clone() const;

    explicit operator bool() const { return memory != nullptr; }
    int64_t size() const { return element_count(shape); }
    int64_t bytes() const { return size() * ir::bytes_of(type); }
    std::byte* at(int64_t element) const { return memory.get() + element * ir::bytes_of(type); }
    ir::Scalar get(int64_t element) const;
    void set(int64_t element, ir::Scalar value) const;
    std::vector<ir::Scalar> scalars() const;
};

/// Null if the value would change other than by rounding a float to a finite one.
std::optional<ir::Scalar> convert_exactly(ir::Scalar value, ir::Type from, ir::Type to);
/// The same for every element. Throws UserError, naming the first that would change.
Array convert_exactly(const Array& array, ir::Type to);

} // namespace kgenc
