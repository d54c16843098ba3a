#include "runner/geometry.hpp"

#include "codegen/ir/layout.hpp"
#include "runner/parallel.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace kgenc {
namespace {

int64_t distance(const Geometry::Axis& axis, int64_t index) {
    return axis.block == 1 ? index * axis.step : index / axis.block * axis.step + index % axis.block;
}

/// Calls `visit(element, position)` for every element, counted in C order.
template <class Visit>
void for_each_element(const Geometry& geometry, const Visit& visit) {
    const Shape& shape = geometry.shape;
    if (shape.empty()) return visit(0, geometry.offset);
    if (element_count(shape) == 0) return;
    const Geometry::Axis last = geometry.axes.back();
    in_parallel(element_count(shape), [&](int64_t element, int64_t end) {
        Shape indices = indices_of(element, shape);
        for (int64_t first = std::exchange(indices.back(), 0); element < end; first = 0) {
            const int64_t row = geometry.position_of(indices), stop = std::min(shape.back(), first + end - element);
            for (int64_t index = first; index < stop; index++) visit(element++, row + distance(last, index));
            for (size_t k = shape.size() - 1; k-- > 0 && ++indices[k] == shape[k];) indices[k] = 0;
        }
    });
}

/// Calls `work` with a value of the unsigned type that is as wide as `type`.
template <class Work>
void with_word(ir::Type type, const Work& work) {
    switch (ir::bytes_of(type)) {
    case 1: return work(uint8_t{});
    case 2: return work(uint16_t{});
    case 4: return work(uint32_t{});
    default: return work(uint64_t{});
    }
}

template <class Word>
Word* words_of(const Array& array) {
    return reinterpret_cast<Word*>(array.memory.get());
}

} // namespace

int64_t Geometry::position_of(const Shape& indices) const {
    int64_t position = offset;
    for (size_t k = 0; k < axes.size(); k++) position += distance(axes[k], indices[k]);
    return position;
}

Shape Geometry::indices_at(int64_t position) const {
    std::vector<size_t> order(axes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t k) { return axes[k].step; });
    Shape indices(axes.size());
    position -= offset;
    for (const size_t k : order) {
        if (shape[k] <= axes[k].block) continue;
        indices[k] = position / axes[k].step * axes[k].block;
        position %= axes[k].step;
    }
    for (const size_t k : order)
        if (axes[k].block > 1) indices[k] += position;
    return indices;
}

bool Geometry::is_c_order() const {
    if (has_padding()) return false;
    int64_t step = 1;
    for (size_t k = axes.size(); length > 0 && k-- > 0; step *= shape[k])
        if (shape[k] > 1 && axes[k].step != step * axes[k].block) return false;
    return true;
}

Geometry geometry_of(const ir::Variable& buffer, const Shape& shape, int64_t row_length, int64_t offset, int64_t pad) {
    const ir::StorageMap map = ir::storage_map(buffer);
    Geometry geometry{.shape = shape, .strides = std::vector<int64_t>(map.strided.size()), .offset = offset};
    int64_t inside = row_length, reach = map.strided.empty() ? row_length + pad : row_length;
    for (size_t slot = map.strided.size(); slot-- > 0;) {
        const int64_t count = shape[map.strided[slot]];
        geometry.strides[slot] = inside + pad;
        inside = element_count({count, inside + pad});
        reach += inside - geometry.strides[slot];
    }
    geometry.length = offset + (element_count(shape) == 0 ? 0 : reach);
    for (const ir::Placement& placement : map.placements)
        geometry.axes.push_back(placement.stride >= 0 ? Geometry::Axis{geometry.strides[placement.stride]}
                                                      : Geometry::Axis{placement.step, placement.block});
    return geometry;
}

Geometry fortran_geometry(const Shape& shape) {
    Geometry geometry{.shape = shape, .length = element_count(shape)};
    int64_t step = std::min<int64_t>(geometry.length, 1);
    for (const int64_t length : shape) geometry.axes.push_back({std::exchange(step, step * length)});
    return geometry;
}

Array pack(const Array& array, const Geometry& geometry, ir::Scalar poison) {
    if (geometry.is_c_order()) return {array.type, {geometry.length}, array.memory};
    Array allocation = Array::zeros(array.type, {geometry.length});
    with_word(array.type, [&]<class Word>(Word) {
        const Word* from = words_of<Word>(array);
        Word* to = words_of<Word>(allocation);
        if (geometry.has_padding())
            in_parallel(geometry.length,
                        [&](int64_t begin, int64_t end) { std::fill(to + begin, to + end, Word(poison.bits)); });
        for_each_element(geometry, [=](int64_t element, int64_t position) { to[position] = from[element]; });
    });
    return allocation;
}

Array unpack(const Array& allocation, const Geometry& geometry) {
    if (geometry.is_c_order()) return {allocation.type, geometry.shape, allocation.memory};
    Array array = Array::zeros(allocation.type, geometry.shape);
    with_word(array.type, [&]<class Word>(Word) {
        const Word* from = words_of<Word>(allocation);
        Word* to = words_of<Word>(array);
        for_each_element(geometry, [=](int64_t element, int64_t position) { to[element] = from[position]; });
    });
    return array;
}

} // namespace kgenc
