#pragma once
// Moves elements between their logical order and a layout in memory.
#include "codegen/ir/expr.hpp"
#include "runner/array.hpp"

namespace kgenc {

/// Where each element of an array lies in an allocation. Everything counts elements.
struct Geometry {
    /// Index `i` adds `i / block * step + i % block`.
    struct Axis {
        int64_t step = 1;
        int64_t block = 1;
        bool operator==(const Axis&) const = default;
    };
    Shape shape;
    std::vector<Axis> axes;
    std::vector<int64_t> strides; ///< as in the argument struct
    int64_t offset = 0;           ///< of the first element
    int64_t length = 0;           ///< of the allocation, which ends where the last row does

    int64_t position_of(const Shape& indices) const;
    /// The reverse, for a position that is not padding.
    Shape indices_at(int64_t position) const;
    bool has_padding() const { return length != element_count(shape); }
    bool is_c_order() const;
    bool operator==(const Geometry&) const = default;
};

/// `pad` is added to every stride, or follows a buffer that has none.
Geometry geometry_of(const ir::Variable& buffer, const Shape& shape, int64_t row_length, int64_t offset, int64_t pad);
Geometry fortran_geometry(const Shape& shape);

/// The allocation, with `poison` for its padding. It shares the array's memory where the two would be the same.
Array pack(const Array& array, const Geometry& geometry, ir::Scalar poison);
/// The reverse, which may also share memory.
Array unpack(const Array& allocation, const Geometry& geometry);

} // namespace kgenc
