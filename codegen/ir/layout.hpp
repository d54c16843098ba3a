#pragma once
// Where a buffer's elements lie. Nothing else knows what `soa` and `aosoa` mean.
#include "codegen/ir/expr.hpp"

namespace kgenc::ir {

/// What one index `i` adds to an element's offset: `i * strides[stride]` if it has a stride, and otherwise, inside
/// the contiguous row, `i / block * step + i % block`.
struct Placement {
    int stride = -1;
    int64_t step = 1;
    int64_t block = 1;
};

struct StorageMap {
    std::vector<Placement> placements; ///< one for each dimension, then each extent
    std::vector<size_t> strided;       ///< for each stride, outermost first, the index that it belongs to
    Expr row_length;                   ///< in elements
};

/// Of any array but a view.
StorageMap storage_map(const Variable& array);

/// Those of a point's elements that lie together in a row.
inline int64_t point_elements(const Variable& buffer) { return buffer.layout == Layout::Aos ? buffer.elements() : 1; }
/// The bytes between neighbours in a row.
inline int64_t row_step(const Variable& buffer) { return bytes_of(buffer.type) * point_elements(buffer); }

/// The dimensions, then the extents.
std::vector<Expr> shape_of(const Variable& array);

/// The buffers that hold an argument: itself, or a view's pool and tables; none if it is passed by value.
std::vector<Var> memory_of(const Var& argument);

} // namespace kgenc::ir
