#include "backends/gpu/group_tile.hpp"

#include "backends/gpu/launch.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Whether each point takes the whole of a record of a few narrow elements, such as a pixel.
bool has_small_records(const Footprint& footprint) {
    constexpr int64_t word = 4;
    const Variable& buffer = *footprint.buffer();
    return buffer.layout == Layout::Aos && buffer.elements() > 1 && buffer.extents.size() == 1 &&
           bytes_of(buffer.type) < word && bytes_of(buffer.type) * buffer.elements() < 2 * word && footprint.row() &&
           footprint.row()->scale == 1 && !footprint.spans.back().axis && is_constant(footprint.spans.back().base, 0) &&
           footprint.spans.back().low == 0 && footprint.spans.back().length(1) == buffer.elements();
}

} // namespace

Var row_axis(const Footprint& footprint, const VarSet& wanted) {
    const bool is_record = has_small_records(footprint);
    VarSet axes;
    for (const Span& span : footprint.spans) {
        const bool is_extent = &span >= footprint.spans.data() + footprint.buffer()->dimensions.size();
        if (!span.inside || (span.low != span.high && !(is_extent && is_record)) || span.scale > 1) return {};
        if (span.axis) axes.insert(span.axis);
    }
    return (footprint.has_plain_rows() || is_record) &&
                   std::includes(axes.begin(), axes.end(), wanted.begin(), wanted.end())
               ? footprint.row()->axis
               : Var();
}

Block fill_point(const Var& tile, const Expr& row, const Expr& column, const Expr& place) {
    if (tile->rank() == 2) return {Store{load(tile, {row, column}), place}};
    Block block;
    std::vector<Expr> indices = place->operands;
    for (int64_t element = 0; element < tile->extents.back(); element++) {
        indices.back() = index(element);
        block.emplace_back(Store{load(tile, {row, column, indices.back()}), load(place->variable, indices)});
    }
    return block;
}

std::vector<Var> declare_tiles(Block& device, std::span<const Expr> places, const std::string& suffix, int64_t rows,
                               Callback<int64_t(Type)> pitch) {
    std::vector<Var> tiles;
    for (const Expr& place : places) {
        std::vector<int64_t> extents{rows, pitch(place->type)};
        if (const int64_t elements = point_elements(*place->variable); elements > 1) extents.push_back(elements);
        tiles.emplace_back(Variable{.name = place->variable->name + suffix,
                                    .type = place->type,
                                    .storage = Storage::Shared,
                                    .extents = std::move(extents)});
        device.emplace_back(Declare{tiles.back()});
    }
    return tiles;
}

Block cover(const TileAxis& rows, const TileAxis& along, int64_t run, int64_t threads, PointWriter point) {
    const int64_t lanes = along.size / run, height = std::clamp<int64_t>(rows.size * lanes / threads, 1, rows.size);
    const Var thread = local("thread", Type::I64), down = local("d" + rows.axis.index->name, Type::I64),
              across = local("d" + along.axis.index->name, Type::I64);
    Block body;
    const Expr row = declare(body, "row", thread / lanes * height),
               column = declare(body, "column", thread % lanes * run);
    const TileAxis tile[] = {
        {rows.axis, height, declare(body, rows.axis.index->name + "_first", rows.origin + row), rows.shifted, down},
        {along.axis, run, declare(body, along.axis.index->name + "_first", along.origin + column), false, across}};
    append_if(body, both(tile[0].has_any(), tile[1].has_any()),
              run_tile(tile, point(height > 1 ? row + down : row, run > 1 ? column + across : column)));
    return clone({For{{thread, thread_word(Op::ThreadIndex), index(lanes * rows.size / height)},
                      std::move(body),
                      thread_word(Op::GroupSize)}});
}

Block with_tiles(Block body, const Footprints& footprints, std::span<const Expr> places, std::span<const Var> tiles,
                 const std::vector<Expr>& at) {
    rewrite_exprs(body, [&](const Expr& expr) {
        for (size_t k = 0; k < tiles.size(); k++) {
            if (expr->variable != places[k]->variable) continue;
            const auto own = footprints.locate(expr), held = footprints.locate(places[k]);
            if (!own || !held || own->footprint != held->footprint) continue;
            std::vector<Expr> indices = at;
            if (tiles[k]->rank() > at.size()) indices.push_back(expr->indices().back());
            return load(tiles[k], std::move(indices));
        }
        return expr;
    });
    return body;
}

} // namespace kgenc::gpu
