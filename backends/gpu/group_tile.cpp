#include "backends/gpu/group_tile.hpp"

#include "backends/gpu/launch.hpp"

#include "codegen/ir/build.hpp"

#include "codegen/passes/tile.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

Var row_axis(const Footprint& footprint, const VarSet& wanted) {
    VarSet axes;
    for (const Span& span : footprint.spans) {
        if (!span.inside || span.low != span.high || span.scale > 1) return {};
        if (span.axis) axes.insert(span.axis);
    }
    return footprint.has_plain_rows() && std::includes(axes.begin(), axes.end(), wanted.begin(), wanted.end())
               ? footprint.row()->axis
               : Var();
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
            if (own && held && own->footprint == held->footprint) return load(tiles[k], at);
        }
        return expr;
    });
    return body;
}

} // namespace kgenc::gpu
