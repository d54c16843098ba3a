#include "codegen/ir/layout.hpp"

#include "codegen/ir/build.hpp"

namespace kgenc::ir {

StorageMap storage_map(const Variable& array) {
    const size_t dimensions = array.dimensions.size(), rank = array.rank();
    StorageMap map{.placements = std::vector<Placement>(rank)};

    // The extents from `first_inside` on lie within the row; the others come outermost.
    size_t first_inside = dimensions;
    if (array.layout == Layout::Soa) first_inside = rank;
    if (array.layout == Layout::Aosoa && rank > dimensions) first_inside = rank - 1;
    for (size_t k = dimensions; k < first_inside; k++) map.strided.push_back(k);
    for (size_t k = 0; k + 1 < dimensions; k++) map.strided.push_back(k);
    for (size_t slot = 0; slot < map.strided.size(); slot++)
        map.placements[map.strided[slot]].stride = static_cast<int>(slot);

    const int64_t block = array.layout == Layout::Aosoa ? array.block : 1;
    int64_t step = block;
    for (size_t k = rank; k-- > first_inside;) {
        map.placements[k].step = step;
        step *= array.extents[k - dimensions];
    }
    if (dimensions == 0) {
        map.row_length = index(step);
    } else {
        map.placements[dimensions - 1] = {.step = step, .block = block};
        map.row_length = (block == 1 ? array.dimensions.back() : divide_up(array.dimensions.back(), block)) * step;
    }
    return map;
}

std::vector<Expr> shape_of(const Variable& array) {
    std::vector<Expr> shape = array.dimensions;
    for (const int64_t extent : array.extents) shape.push_back(index(extent));
    return shape;
}

std::vector<Var> memory_of(const Var& argument) {
    if (argument->storage != Storage::Buffer) return {};
    if (argument->layout != Layout::View) return {argument};
    if (argument->steps) return {argument->pool, argument->offsets, argument->steps};
    return {argument->pool, argument->offsets};
}

} // namespace kgenc::ir
